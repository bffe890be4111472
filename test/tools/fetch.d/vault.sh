# shellcheck shell=bash
conda vault vault=2.0.1 || missing Vault micromamba
