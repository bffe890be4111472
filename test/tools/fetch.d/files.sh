# shellcheck shell=bash
if [ "$purpose" = bench ]; then
	conda rclone rclone=1.73.3 || missing rclone micromamba
fi
