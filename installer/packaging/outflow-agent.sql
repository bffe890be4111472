-- Keep the command, which holds the token, out of the installer's log: 8192 more than wixl's 3090.
UPDATE `CustomAction` SET `Type` = 11282 WHERE `Action` = 'InstallService'
-- Let the properties reach the elevated part of the installation.
UPDATE `Property` SET `Value` = 'REPLACED;NEWER;SERVICE_EXISTS;TOKEN;TOKEN_FILE;PROXY;PROXY_PASSWORD_FILE;TRUSTED_ROOT;ACCOUNT;ACCOUNT_PASSWORD_FILE' WHERE `Property` = 'SecureCustomProperties'
