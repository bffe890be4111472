package smb_test

import (
	"testing"

	"outflow/connectors/storage/sharetest"
	"outflow/connectors/storage/smb"
	"outflow/internal/fault"
	"outflow/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func samba(t *testing.T, settings ...string) sharetest.Subject {
	subject := sharetest.Served(smb.Open, testenv.Samba(t, settings...))
	subject.Config.HostKeys, subject.ResolvesLinks = nil, true
	return subject
}

func TestConformance(t *testing.T) { sharetest.Run(t, samba(t)) }

func TestConformanceWhenEncryptedAndShortOfCredits(t *testing.T) {
	subject := samba(t, "smb encrypt = required", "smb2 max credits = 64", "follow symlinks = no")
	subject.Config.Encrypt = true
	sharetest.Run(t, subject)
}

func TestEveryDialectWithSigning(t *testing.T) {
	for _, dialect := range []string{"SMB2_02", "SMB2_10", "SMB3_00", "SMB3_11"} {
		f := sharetest.New(t, samba(t, "server max protocol = "+dialect, "server signing = mandatory"))
		f.Expect("file", 0, -1, f.Put("file", 3<<20))
	}
}

func TestLogins(t *testing.T) {
	subject := samba(t)
	login := subject.Config.Credentials.(*sharetest.Login)
	for user, domain := range map[string]string{`PLANT\reader`: "", "PLANT;reader": "", "reader": testenv.ShareDomain} {
		login.User, subject.Config.Domain = user, domain
		f := sharetest.New(t, subject)
		f.Expect("file", 0, -1, f.Put("file", 5))
	}

	unencrypted := subject
	unencrypted.Config.Encrypt = true
	sharetest.New(t, unencrypted).Refuses(fault.Denied, "is not encrypted")

	subject.Config.URL.Path = "/other"
	sharetest.New(t, subject).Refuses(fault.NotFound, "no share named other")
}
