package service

import (
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/svc/mgr"

	"outflow/internal/fault"
)

// adminsOnly is a folder that takes no rights from its parent, and passes its own on to all that is in it.
const adminsOnly = "O:BAD:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)"

// ownAccount is a virtual account: Windows provides it, and it has no password.
func (s Service) ownAccount() string { return `NT SERVICE\` + s.Name }

func (Service) removeOwnAccount() error { return nil }

func builtIn(account string) bool {
	return strings.EqualFold(account, "LocalSystem") || strings.HasPrefix(strings.ToUpper(account), `NT AUTHORITY\`)
}

func (s Service) virtual(account string) bool { return strings.EqualFold(account, s.ownAccount()) }

func (s Service) checkAccount(setup Setup) error {
	if _, err := s.sid(setup.Account); err != nil {
		return err
	}
	groupManaged := strings.HasSuffix(setup.Account, "$")
	switch needed := !s.virtual(setup.Account) && !builtIn(setup.Account) && !groupManaged; {
	case needed && setup.Password == "":
		return fault.New(fault.Invalid, "the account %s needs its password", setup.Account).
			Fix("Give it with --account-password-file. A group-managed account needs none, and its name ends in $.")
	case !needed && setup.Password != "":
		return fault.New(fault.Invalid, "the account %s takes no password", setup.Account).Fix("Leave the password out.")
	}
	return nil
}

func (s Service) sid(account string) (*windows.SID, error) {
	switch {
	case strings.EqualFold(account, "LocalSystem"):
		return windows.CreateWellKnownSid(windows.WinLocalSystemSid)
	case s.virtual(account):
		// Windows derives it from the name, so no lookup is needed.
		name, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(strings.ToUpper(s.Name))))
		text, sum := "S-1-5-80", sha1.Sum(name)
		for i := 0; i < len(sum); i += 4 {
			text += fmt.Sprint("-", binary.LittleEndian.Uint32(sum[i:]))
		}
		return windows.StringToSid(text)
	}
	sid, _, _, err := windows.LookupSID("", strings.TrimPrefix(account, `.\`))
	if err != nil || !strings.ContainsAny(account, `\@`) {
		return nil, fault.New(fault.Invalid, "cannot find the account %s", account).
			Fix(`Write it as DOMAIN\name, as DOMAIN\name$ if it is group-managed, or as .\name if it is local.`)
	}
	return sid, nil
}

// accountOf reads only the basic settings, which any user may.
func accountOf(service *mgr.Service) (string, error) {
	const most = 8 << 10 // by the documentation of QueryServiceConfig
	var needed uint32
	config := (*windows.QUERY_SERVICE_CONFIG)(unsafe.Pointer(new([most / 8]uint64)))
	err := windows.QueryServiceConfig(service.Handle, config, most, &needed)
	return windows.UTF16PtrToString(config.ServiceStartName), err
}

// makeDir refuses a folder that someone else has made: any user can create one in ProgramData, and fill it.
func (s Service) makeDir() error {
	rights, err := windows.SecurityDescriptorFromString(adminsOnly)
	if err != nil {
		return err
	}
	attributes := windows.SecurityAttributes{SecurityDescriptor: rights}
	attributes.Length = uint32(unsafe.Sizeof(attributes))
	if err := windows.CreateDirectory(windows.StringToUTF16Ptr(s.Dir()), &attributes); !errors.Is(err, windows.ERROR_ALREADY_EXISTS) {
		return err
	}
	existing, err := windows.GetNamedSecurityInfo(s.Dir(), windows.SE_FILE_OBJECT, windows.OWNER_SECURITY_INFORMATION)
	if err != nil {
		return fmt.Errorf("%s: %w", s.Dir(), err)
	}
	owner, _, err := existing.Owner()
	if err != nil {
		return err
	}
	self, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return err
	}
	if !owner.IsWellKnown(windows.WinBuiltinAdministratorsSid) && !owner.IsWellKnown(windows.WinLocalSystemSid) && !owner.Equals(self.User.Sid) {
		return fault.New(fault.Denied, "%s belongs to %s, not to the administrators", s.Dir(), owner).
			Fix("Delete it or, if you trust what is in it, take it over with `takeown /A /R /F`.")
	}
	if status, err := s.Status(); err != nil || status.State != Absent {
		return err // the service keeps its rights until it is replaced
	}
	return s.protect(adminsOnly)
}

func (s Service) protect(descriptor string) error {
	rights, err := windows.SecurityDescriptorFromString(descriptor)
	if err != nil {
		return err
	}
	list, _, err := rights.DACL()
	if err != nil {
		return err
	}
	return windows.SetNamedSecurityInfo(s.Dir(), windows.SE_FILE_OBJECT,
		windows.DACL_SECURITY_INFORMATION|windows.PROTECTED_DACL_SECURITY_INFORMATION, nil, nil, list, nil)
}

// admit lets the account, and no earlier one, change what is in the data folder, and lets it run a service.
func (s Service) admit(account string) error {
	sid, err := s.sid(account)
	if err != nil {
		return err
	}
	const modify = "0x1301bf"
	if err := s.protect(adminsOnly + "(A;OICI;" + modify + ";;;" + sid.String() + ")"); err != nil {
		return fmt.Errorf("protecting %s: %w", s.Dir(), err)
	}
	if s.virtual(account) || builtIn(account) {
		return nil
	}
	if err := grantServiceLogon(sid); err != nil {
		return fmt.Errorf("letting %s log on as a service: %w", account, err)
	}
	return nil
}

func grantServiceLogon(sid *windows.SID) error {
	const createAccount, lookupNames = 0x10, 0x800
	security := windows.NewLazySystemDLL("advapi32.dll")
	right, err := windows.NewNTUnicodeString("SeServiceLogonRight")
	if err != nil {
		return err
	}
	var policy windows.Handle
	var unused windows.OBJECT_ATTRIBUTES
	status, _, _ := security.NewProc("LsaOpenPolicy").Call(0, uintptr(unsafe.Pointer(&unused)), createAccount|lookupNames, uintptr(unsafe.Pointer(&policy)))
	if uint32(status) == 0 {
		status, _, _ = security.NewProc("LsaAddAccountRights").Call(uintptr(policy), uintptr(unsafe.Pointer(sid)), uintptr(unsafe.Pointer(right)), 1)
		_, _, _ = security.NewProc("LsaClose").Call(uintptr(policy))
	}
	if uint32(status) != 0 {
		return windows.NTStatus(status).Errno()
	}
	return nil
}
