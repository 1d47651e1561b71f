"""The thresholds that decide what perception finds, with one group for each stage.

Scores are on DETR's scale, which runs high: see `relviz.backbones.families`. In tracking, pixels are those of the
shrunk frame, and a colour similarity is the dot product of two `colour_histograms`, from 0 to 1. Weights that mean
something only within one formula stand in that formula. How often the detector runs is `tracking.motion.Pace`.
"""

from dataclasses import dataclass

from relviz.backbones.detector import PHOTO_PIXELS


@dataclass(frozen=True)
class DetectionSettings:
    """How many pixels the detector is shown. Photos outside this range are resized, since it then finds no more."""

    min_photo_pixels: int = 384 * 512
    max_photo_pixels: int = PHOTO_PIXELS
    video_pixels: int = 576 * 320


@dataclass(frozen=True)
class VerificationSettings:
    """CLIP's second opinion on uncertain boxes (`naming.py`). An agreement is a product of both models' probabilities.

    In a photo, a box is *favoured* if it is the best of its class and touches a person or has a typed class.
    """

    max_boxes: int = 4  # that CLIP is asked about in a photo
    min_score: float = 0.6  # for a box to be asked about
    min_agreement: float = 0.35  # for it to be kept
    min_favoured_score: float = 0.01  # the same two for a favoured box
    min_favoured_agreement: float = 0.015
    duplicate_iou: float = 0.3  # with a kept box of its class, above which it is dropped all the same
    min_label_agreement: float = 0.08  # to label a box that is known to be an object, such as the user's
    min_single_hit_agreement: float = 0.4  # to keep a video's object that was detected only once
    frames_per_track: int = 3  # in which a user's track with no label is classified


@dataclass(frozen=True)
class FindingSettings:
    """Finding objects by name with SigLIP and SAM (`candidates.py`, `finder.py`)."""

    min_peak: float = 0.08  # probability in a name's heatmap, for a peak to prompt SAM
    peaks_per_name: int = 6
    max_prompts: int = 64  # for all names in one picture
    max_rescored: int = 12  # masks in one picture whose crops SigLIP scores too
    rescored_per_name: int = 4
    min_typed_probability: float = 0.1  # to keep a mask for a typed name
    min_everyday_probability: float = 0.2  # and for a built-in one
    same_mask_iou: float = 0.7  # from which two masks for one name are one candidate
    same_object_iou: float = 0.8  # above which boxes with two names are one object
    same_detection_iou: float = 0.55  # likewise, if one is a detection but no person, whose clothes may fill the box
    same_name_overlap: float = 0.6  # share of the smaller of two boxes with one name, above which they are one object
    min_rename_probability: float = 0.5  # for a typed name to replace a detector's class
    max_renamed: int = 16  # detections in one picture, the largest, that typed names are tried on
    search_interval: float = 3.0  # seconds between searches in a video; half as long after a new object has come


@dataclass(frozen=True)
class MotionSettings:
    """Optical flow, the camera and cuts (`tracking/motion.py`), and carrying boxes (`tracking/carry.py`)."""

    pixels: int = 640 * 360  # to which frames are shrunk
    max_rate: int = 32  # frames a second; the boxes of faster video are interpolated
    min_frame_change: int = 8  # grey levels in any one cell, below which a frame is a repeat and gets no flow
    min_cut_residual: float = 0.14  # what flow leaves unexplained at a cut, in units of the frame's contrast
    cut_residual_ratio: float = 1.5  # times the recent frames' residual, which is added to that
    min_background: float = 0.22  # share of the frame that must move as one for that to be the camera's doing
    min_still: float = 0.35  # share of the textured cells that, standing still, show that the camera does too
    min_box_change: float = 2.5  # mean grey levels, below which a box needs no template
    max_template_area: float = 0.25  # share of the frame; a larger box is mostly background, and goes by flow alone
    max_template_error: float = 0.75  # at which a carried box no longer shows its object
    min_visible: float = 0.35  # share of a carried box that must lie in the frame


@dataclass(frozen=True)
class MatchingSettings:
    """Which detection belongs to which tracklet (`tracking/matching.py`)."""

    high_score: float = 0.75  # for a detection to start a tracklet, or to be matched by appearance alone
    medium_score: float = 0.5  # to be matched near a carried box
    low_score: float = 0.05  # to confirm a box that was carried right onto it
    min_class_similarity: float = 0.5  # of two distributions over the classes, for them to mean one class
    min_iou: float = 0.3  # of the widened boxes, to match by position
    min_other_class_iou: float = 0.55  # the same where the classes differ
    min_low_score_iou: float = 0.5  # to match a detection with a low score
    min_colour_similarity: float = 0.75  # to match by position; it falls as the IoU rises
    min_reid_similarity: float = 0.6  # of colours, to match by appearance; it rises with distance
    max_size_ratio: float = 2.5  # of the sides of two boxes of one object
    min_reach: int = 60  # pixels: however small an object is, it may move like one of this size


@dataclass(frozen=True)
class TrackingSettings:
    """A tracklet's life (`tracking/tracker.py`, `tracklet.py`), and whether it becomes a track (`videos.py`)."""

    backtrack_seconds: float = 1.2  # through which a newly detected object is followed back
    coast_seconds: float = 2.0  # for which an undetected object is carried on
    named_coast_seconds: float = 6.0  # the same for one with a typed name, which the detector seldom sees
    reid_seconds: float = 8.0  # for which a lost object can be recognised again
    min_coast_similarity: float = 0.7  # of colours, for a box that no detection confirms to still show its object
    confirmed_seconds: float = 0.4  # of detections, and the score, that give a tracklet first choice in matching
    confirmed_score: float = 0.7
    eviction_ratio: float = 1.5  # how much more prominent a new object must be to displace one from a full scene
    min_hits: int = 3  # detections, and the score, with which a tracklet becomes a track without CLIP
    min_score: float = 0.8
    min_plausible_score: float = 0.65  # for a tracklet to be cropped, and for CLIP to be asked about it
    min_single_hit_score: float = 0.95  # the same if it was detected only once
    min_single_find_score: float = 0.93  # for an object that only its name found, and only once


@dataclass(frozen=True)
class CropSettings:
    """Which regions CLIP embeds: in a photo (`photos.py`), in a video (`crops.py`) and after an edit (`editing.py`)."""

    per_photo: int = 7  # and one more for every `objects_per_extra` objects
    objects_per_extra: int = 4
    same_crop_iou: float = 0.75  # from which two regions of a photo share a crop
    per_shot: float = 6.0  # union crops that a shot's first frame may take; twice as many can be saved up
    per_second: float = 2.5  # added to that budget
    per_object_second: float = 0.1  # and added for each object in view
    max_pairs: int = 40  # that are considered in a frame
    min_priority: float = 0.03  # a pair's relative rank score times its novelty, for a crop
    pair_interval: float = 0.28  # Between keyframes, pairs are considered at most once in this many seconds.
    object_interval: float = 4.0  # least seconds between two crops of one object
    edit_interval: float = 0.5  # seconds between crops of an edited object's pairs
    max_edit_frames: int = 120  # beyond which that interval grows
    photo_partners: int = 4  # with which an edited object is cropped
    video_partners: int = 2


DETECTION = DetectionSettings()
VERIFICATION = VerificationSettings()
FINDING = FindingSettings()
MOTION = MotionSettings()
MATCHING = MatchingSettings()
TRACKING = TrackingSettings()
CROPS = CropSettings()
