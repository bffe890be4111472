package testenv

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
)

// The account of every FileServer. It has nobody's rights, and exists only for the server's processes.
const (
	ShareUser     = "reader"
	SharePassword = "open sesame"
	ShareDomain   = "PLANT"
	// sharePasswordHash is `openssl passwd -6 -salt outflow` of SharePassword.
	sharePasswordHash = "$6$outflow$Bv7C.U4cWrd7HCXZbho6FNM3Nc8nH.yhkqQw7EQNmKY7rB1ebAdUNiAnLVPBFmuYASbVvEOpj3pjCk6VNMnUJ1"
)

// FileServer is a running Samba or OpenSSH that serves one folder.
type FileServer struct {
	Address string
	// Dir is the folder served. What is put there must be readable by everyone.
	Dir string
	// URL names the account and Dir, as agent.yaml takes it.
	URL string
	// HostKeys are OpenSSH's Ed25519 and ECDSA keys, as lines of a .pub file. KeyFile holds the account's private key.
	HostKeys []string
	KeyFile  string

	home    string
	line    []string
	env     []string
	command *exec.Cmd
}

var fileServersInstalled = Shared(func() (struct{}, error) {
	_, _, sambaErr := fileServerPrograms("smbd")
	_, _, sshErr := fileServerPrograms("sshd")
	return struct{}{}, errors.Join(sambaErr, sshErr)
})

func fileServerPrograms(name string) (program, wrapper string, err error) {
	if os.Geteuid() != 0 {
		return "", "", missingError(name + " for a user other than root")
	}
	if program, err = find(name, "/usr/sbin/"+name); err == nil {
		wrapper, err = find("nss_wrapper", "/usr/lib/*/libnss_wrapper.so")
	}
	return program, wrapper, err
}

// Samba starts a server for one test. The settings are lines for the global section of smb.conf.
func Samba(t testing.TB, settings ...string) *FileServer { return serveFor(t, StartSamba, settings) }

// OpenSSH starts a server for one test. The settings are lines of sshd_config.
func OpenSSH(t testing.TB, settings ...string) *FileServer {
	return serveFor(t, StartOpenSSH, settings)
}

func serveFor(t testing.TB, start func(string, ...string) (*FileServer, error), settings []string) *FileServer {
	t.Helper()
	fileServersInstalled(t)
	dir, err := os.MkdirTemp("", "outflow-share-") // the parent of t.TempDir is closed to the server's account
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	s, err := start(dir, settings...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Stop)
	return s
}

func newFileServer(name, dir string) (*FileServer, error) {
	program, wrapper, err := fileServerPrograms(name)
	if err != nil {
		return nil, err
	}
	s := &FileServer{Dir: dir, line: []string{program}}
	if s.home, err = os.MkdirTemp("", "outflow-"+name+"-"); err != nil {
		return nil, err
	}
	s.env = append(os.Environ(), "LD_PRELOAD="+wrapper, "NSS_WRAPPER_PASSWD="+s.home+"/passwd", "NSS_WRAPPER_GROUP="+s.home+"/group")
	accounts := fmt.Sprintf("root:*:0:0::/:/bin/sh\nsshd:*:65533:65534::/run/sshd:/bin/false\n%s:%s:65532:65534::%s:/bin/sh\nnobody:*:65534:65534::/:/bin/false\n",
		ShareUser, sharePasswordHash, dir)
	s.Address, err = FreeAddress()
	return s, errors.Join(err, os.Chmod(dir, 0o755), os.Chmod(s.home, 0o755), s.write("passwd", accounts), s.write("group", "root:x:0:\nnogroup:x:65534:\n"))
}

func (s *FileServer) write(name, content string) error {
	return os.WriteFile(filepath.Join(s.home, name), []byte(content), 0o644)
}

// StartSamba serves dir as the share "files". Its parents must be open to everyone.
func StartSamba(dir string, settings ...string) (*FileServer, error) {
	s, err := newFileServer("smbd", dir)
	if err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(s.Address)
	lines := []string{
		"[global]", "smb ports = " + port, "interfaces = 127.0.0.1", "bind interfaces only = yes", "disable netbios = yes", "load printers = no",
		"disable spoolss = yes", "server role = standalone server", "workgroup = " + ShareDomain, "netbios name = FILES1", "log file = " + s.home + "/log",
		"rpc start on demand helpers = no",
	}
	for _, folder := range []string{"private dir", "lock directory", "state directory", "cache directory", "pid directory", "ncalrpc dir"} {
		lines = append(lines, folder+" = "+s.home)
	}
	config := filepath.Join(s.home, "smb.conf")
	if err := s.write("smb.conf", strings.Join(append(append(lines, settings...), "[files]", "path = "+dir, ""), "\n")); err != nil {
		return nil, err
	}
	s.URL, s.line = "smb://"+ShareUser+"@"+s.Address+"/files", append(s.line, "-F", "--no-process-group", "-s", config)
	if err := s.SetSambaPassword(SharePassword); err != nil {
		return nil, err
	}
	return s, s.Resume()
}

// SetSambaPassword changes the account's password.
func (s *FileServer) SetSambaPassword(password string) error {
	command := exec.Command("smbpasswd", "-c", filepath.Join(s.home, "smb.conf"), "-s", "-a", ShareUser)
	command.Env, command.Stdin = s.env, strings.NewReader(password+"\n"+password+"\n")
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("smbpasswd: %w\n%s", err, output)
	}
	return nil
}

// StartOpenSSH serves SFTP, with dir as the account's home. Its parents must be open to everyone.
func StartOpenSSH(dir string, settings ...string) (*FileServer, error) {
	s, err := newFileServer("sshd", dir)
	if err != nil {
		return nil, err
	}
	_, hostKey, _ := ed25519.GenerateKey(nil)
	_, userKey, _ := ed25519.GenerateKey(nil)
	otherHostKey, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	var public []string
	for i, key := range []any{hostKey, otherHostKey, userKey} {
		block, err := ssh.MarshalPrivateKey(key, "")
		if err != nil {
			return nil, err
		}
		signer, err := ssh.NewSignerFromKey(key)
		if err != nil {
			return nil, err
		}
		s.KeyFile, public = fmt.Sprintf("%s/key%d", s.home, i), append(public, strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey()))))
		if err := os.WriteFile(s.KeyFile, pem.EncodeToMemory(block), 0o600); err != nil {
			return nil, err
		}
	}
	// The first value of a setting counts.
	config := strings.Join(settings, "\n") + fmt.Sprintf("\nListenAddress %s\nHostKey %[2]s/key0\nHostKey %[2]s/key1\nAuthorizedKeysFile %[2]s/authorized\n"+
		"PidFile none\nStrictModes no\nUsePAM no\nAllowUsers %s\nDisableForwarding yes\nSubsystem sftp internal-sftp\nForceCommand internal-sftp\n", s.Address, s.home, ShareUser)
	s.HostKeys, s.URL, s.line = public[:2], "sftp://"+ShareUser+"@"+s.Address+dir, append(s.line, "-D", "-e", "-f", s.home+"/sshd_config")
	if err := errors.Join(s.write("authorized", public[2]+"\n"), s.write("sshd_config", config), os.MkdirAll("/run/sshd", 0o755)); err != nil {
		return nil, err
	}
	return s, s.Resume()
}

// Resume starts a killed server again, at the same address.
func (s *FileServer) Resume() error {
	log, err := os.Create(filepath.Join(s.home, "output"))
	if err != nil {
		return err
	}
	defer log.Close()
	s.command = Bind(exec.Command(s.line[0], s.line[1:]...))
	s.command.Env, s.command.Stdout, s.command.Stderr = s.env, log, log
	// smbd signals its whole group when it ends.
	if err = ownGroup(s.command).Start(); err == nil {
		err = Await(time.Minute, func() error {
			conn, err := net.Dial("tcp", s.Address)
			if err != nil {
				return err
			}
			return conn.Close()
		})
	}
	if err != nil {
		output, _ := os.ReadFile(log.Name())
		return fmt.Errorf("starting %s: %w\n%s", s.line[0], err, output)
	}
	return nil
}

// Kill ends the server and its sessions at once.
func (s *FileServer) Kill() {
	if s.command != nil {
		killFamily(s.command.Process.Pid)
		_ = s.command.Wait()
		s.command = nil
	}
}

// Restart kills the server and starts it again.
func (s *FileServer) Restart() error {
	s.Kill()
	return s.Resume()
}

// Stop kills the server for good. It leaves Dir as it is.
func (s *FileServer) Stop() {
	s.Kill()
	_ = os.RemoveAll(s.home)
}
