package sftp

import (
	"context"
	"encoding/base64"
	"errors"
	"net"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"outflow/connectors/source"
	"outflow/connectors/storage/share"
	"outflow/internal/fault"
)

const findHostKey = "The server's administrator gets it with `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub`."

// fingerprints reads the pinned keys as ssh-keygen -l, a .pub file, known_hosts and ssh-keyscan give them.
func fingerprints(config share.Config) ([]string, error) {
	var pinned []string
	for line := range strings.Lines(strings.Join(config.HostKeys, "\n")) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		_, after, _ := strings.Cut(line, "SHA256:")
		digest, _, _ := strings.Cut(after, " ")
		digest = strings.TrimRight(digest, "=.")
		if sum, err := base64.RawStdEncoding.DecodeString(digest); err == nil && len(sum) == 32 {
			pinned = append(pinned, "SHA256:"+digest)
		} else if key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err == nil && line[0] != '@' {
			pinned = append(pinned, ssh.FingerprintSHA256(key))
		} else {
			return nil, fault.New(fault.Invalid, "host_key is neither a SHA256: fingerprint nor a public key").Fix(findHostKey)
		}
	}
	if len(pinned) == 0 {
		return nil, fault.New(fault.Invalid, "an sftp:// connection needs `host_key`, to tell the server from an impostor").Fix(findHostKey)
	}
	return pinned, nil
}

// hostKeyAlgorithms are the signatures accepted from each type of key, the best first.
var hostKeyAlgorithms = []string{
	ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA,
}

// signIn asks for each of the server's keys in turn, since a fingerprint does not say which type it is of.
// Nothing of the login is sent until one matches.
func signIn(ctx context.Context, config share.Config, pinned []string) (*ssh.Client, error) {
	var others []string
	for algorithms := slices.Clone(hostKeyAlgorithms); len(algorithms) > 0; {
		conn, login, err := config.Dial(ctx, "22")
		if err != nil {
			return nil, err
		}
		methods, err := authMethods(ctx, config, login)
		if err != nil {
			return nil, err
		}
		var shown ssh.PublicKey
		client, channels, requests, err := ssh.NewClientConn(conn, config.URL.Host, &ssh.ClientConfig{
			User: login.User, Auth: methods, HostKeyAlgorithms: algorithms, HostKeyCallback: pin(pinned, &shown),
		})
		switch {
		case err == nil:
			return ssh.NewClient(client, channels, requests), nil
		case errors.Is(err, errOtherKey):
			others = append(others, ssh.FingerprintSHA256(shown))
			algorithms = slices.DeleteFunc(slices.Clone(algorithms), func(name string) bool {
				return name == shown.Type() || shown.Type() == ssh.KeyAlgoRSA && strings.Contains(name, "rsa")
			})
		case shown == nil && len(others) > 0 && fault.KindOf(classify(err)) != fault.Transient:
			algorithms = nil
		case shown == nil || fault.KindOf(classify(err)) == fault.Transient:
			return nil, fault.New(fault.KindOf(classify(err)), "cannot sign in to %s: %v", config.URL.Host, err).Fix("Check that it is an SSH server.")
		default:
			return nil, config.Refused(login, err, "Check the user, and the password or key.")
		}
	}
	return nil, fault.New(fault.Denied, "%s does not have the pinned host key; it presents %s", config.URL.Host, strings.Join(others, " and ")).
		Fix("Someone may be posing as the server. Change `host_key` only once its administrator has confirmed the new one.")
}

func authMethods(ctx context.Context, config share.Config, login source.Login) ([]ssh.AuthMethod, error) {
	if login.User == "" || config.Key == nil && login.Password == "" {
		return nil, fault.New(fault.Invalid, "an sftp:// connection needs a user, and `password` or `key`").Fix("Write the url like sftp://reader@files1/srv/exports.")
	}
	var methods []ssh.AuthMethod
	if config.Key != nil {
		text, err := config.Key(ctx)
		if err != nil {
			return nil, err
		}
		signer, err := ssh.ParsePrivateKey([]byte(text))
		_, locked := errors.AsType[*ssh.PassphraseMissingError](err)
		if locked {
			signer, err = ssh.ParsePrivateKeyWithPassphrase([]byte(text), []byte(login.Password))
		}
		if err != nil {
			return nil, fault.New(fault.Invalid, "the private key cannot be used: %w", err).
				Fix("Give an OpenSSH or PEM private key under `key`, and its passphrase, if it has one, under `password`.")
		}
		if methods = append(methods, ssh.PublicKeys(signer)); locked || login.Password == "" {
			return methods, nil // a passphrase is not for the server
		}
	}
	answer := func(_, _ string, questions []string, _ []bool) ([]string, error) {
		return slices.Repeat([]string{login.Password}, len(questions)), nil
	}
	return append(methods, ssh.Password(login.Password), ssh.KeyboardInteractive(answer)), nil
}

var errOtherKey = errors.New("the host key is not the pinned one")

// pin accepts the pinned keys alone, and notes the first that it is shown.
func pin(pinned []string, shown *ssh.PublicKey) ssh.HostKeyCallback {
	return func(_ string, _ net.Addr, key ssh.PublicKey) error {
		if *shown == nil {
			*shown = key
		}
		if !slices.Contains(pinned, ssh.FingerprintSHA256(key)) {
			return errOtherKey
		}
		return nil
	}
}
