"""Files in and out: photos, videos, tables, box files and safe writing."""
