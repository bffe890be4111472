# shellcheck shell=bash
debian /usr/sbin/smbd samba || missing Samba "root on Debian"
debian /usr/sbin/sshd openssh-server || missing OpenSSH "root on Debian"
debian '/usr/lib/*/libnss_wrapper.so' libnss-wrapper || missing nss_wrapper "root on Debian"
