debian /usr/lib/squid/security_file_certgen squid-openssl || missing Squid "root on Debian"
debian /usr/bin/ntlm_auth winbind || missing ntlm_auth "root on Debian"
