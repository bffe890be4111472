package share

import (
	"outflow/internal/fault"
)

// Check refuses the settings that belong to another kind of share, so that none is taken to be in force.
func (c Config) Check() error {
	switch scheme := c.URL.Scheme; {
	case scheme != "sftp" && (c.Key != nil || len(c.HostKeys) > 0):
		return fault.New(fault.Invalid, "`key` and `host_key` are only for sftp:// connections").Fix("Leave them out.")
	case scheme != "smb" && (c.Domain != "" || c.Encrypt):
		return fault.New(fault.Invalid, "`domain` and `encrypt` are only for smb:// connections").Fix("Leave them out.")
	case c.URL.RawQuery != "" || c.URL.Fragment != "":
		return fault.New(fault.Invalid, "the url of a share takes no parameters").Fix("In a folder's name, write ? as %%3F and # as %%23.")
	}
	return nil
}

// NoRoot is the error for a connection whose own folder is missing. It is not fs.ErrNotExist,
// which would read as a file that has gone.
func NoRoot(folder string) error {
	return fault.New(fault.NotFound, "there is no folder %s", folder).Fix("Check the connection's url.")
}
