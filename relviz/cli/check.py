"""`relviz check`: run the examples on this machine's device and on its CPU."""

from argparse import Namespace, _SubParsersAction

import relviz
from relviz.cli.options import add_command, add_model_options, load_detector, model_arguments
from relviz.io.files import ASSETS


def register(commands: _SubParsersAction) -> None:
    summary = "name the device and the models, time the examples, and compare a GPU's results with the CPU's"
    parser = add_command(commands, "check", summary, run)
    add_model_options(parser)


def run(args: Namespace) -> int:
    from relviz.check import describe, differences, run_example
    from relviz.io.media import media_files

    detector, examples = load_detector(args), media_files(ASSETS)
    print(*describe(detector), sep="\n", flush=True)
    detectors = [detector]
    if detector.device.type != "cpu":
        on_cpu = {"device": "cpu", "backbone": detector.perceiver.clip.name}
        detectors.append(relviz.load(**model_arguments(args) | on_cpu))
    for each in detectors:
        run_example(each, examples[0])  # A device's first call also loads its kernels.
    agreed = True
    for path in examples:
        print(f"\n{path.name}")
        trials = []
        for each in detectors:
            trials.append(run_example(each, path))
            print(f"  {each.device.type}: {trials[-1]}", flush=True)
        for difference in differences(*trials) if len(trials) > 1 else ():
            agreed = False
            print(f"  They differ: {difference}.")
    if len(detectors) == 1:
        print("\nThe examples ran on the CPU. No GPU is in use, so there is nothing to compare.")
    else:
        print("\nThe GPU and the CPU agree." if agreed else "\nThe GPU and the CPU differ: use --device cpu.")
    return int(not agreed)
