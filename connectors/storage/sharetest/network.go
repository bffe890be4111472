package sharetest

import (
	"io"
	"net"
	"sync/atomic"
	"time"

	"outflow/connectors/source"
	"outflow/internal/fault"
	"outflow/test/testenv"
)

// interrupted checks that a file fails as transient after the interruption, and that a new call with a fresh login reads the rest.
func interrupted(f Fixture, interrupt func()) {
	content := f.Put("large", 24<<20)
	file, err := f.OpenFile(f.Context(), "large", 0, -1)
	f.Must(err)
	defer file.Close()
	first, err := io.CopyN(io.Discard, file, 1<<20)
	f.Must(err)
	login := f.subject.Config.Credentials.(*Login)
	asked := login.Asked.Load()
	interrupt()
	more, err := io.Copy(io.Discard, file)
	if fault.KindOf(err) != fault.Transient {
		f.Fatalf("after %d bytes: %v", first+more, err)
	}
	f.Expect("large", first+more, -1, content[first+more:])
	if login.Asked.Load() == asked {
		f.Error("the login was not asked for again")
	}
}

func restart(f Fixture) {
	interrupted(f, func() { f.Must(f.subject.Server.Restart()) })
	f.subject.Server.Kill()
	f.Refuses(fault.Transient, "")
	f.Refuses(fault.Transient, "cannot reach")
	f.Must(f.subject.Server.Resume())
}

// silence puts a middlebox in the way that forgets its connections without a reset.
func silence(f Fixture) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.Must(err)
	defer listener.Close()
	var epoch atomic.Int64
	forward := func(to, from net.Conn, known int64) {
		defer to.Close()
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			if epoch.Load() == known {
				_, _ = to.Write(buffer[:n])
			}
		}
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if server, err := net.Dial("tcp", f.subject.Server.Address); err == nil {
				go forward(client, server, epoch.Load())
				go forward(server, client, epoch.Load())
			}
		}
	}()
	subject := f.subject
	subject.Config.URL, subject.Config.Patience = subject.Config.URL.JoinPath(), 5*time.Second
	subject.Config.URL.Host = listener.Addr().String()
	interrupted(New(f.T, subject), func() { epoch.Add(1) })
}

func wrongPassword(f Fixture) {
	login := &Login{Login: source.Login{User: testenv.ShareUser, Password: "wrong"}}
	subject := f.subject
	subject.Config.Credentials = login
	f = New(f.T, subject)
	if f.Refuses(fault.Denied, "refused the login"); login.Asked.Load() != 1 || login.Refusals.Load() != 1 {
		f.Errorf("asked %d times and refused %d", login.Asked.Load(), login.Refusals.Load())
	}
	login.Password = testenv.SharePassword
	f.Expect("file", 0, -1, f.Put("file", 5))
}
