# shellcheck shell=bash
if [ "$purpose" = bench ]; then
	conda frames python=3.11 polars=1.44.2 fastexcel=0.18.0 lxml || missing "Polars, fastexcel and lxml" micromamba
fi
