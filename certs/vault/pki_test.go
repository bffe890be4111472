package vault_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"testing"
	"time"

	"outflow/certs/vault"
	"outflow/internal/fault"
)

func TestSign(t *testing.T) {
	s := newSite(t)
	root, issuer := s.mount("pki", nil), s.mount("pki", nil)
	s.write(root+"/root/generate/internal", data{"common_name": "root", "key_type": "ec", "ttl": "100h"})
	request := s.write(issuer+"/intermediate/generate/internal", data{"common_name": "issuer", "key_type": "ec"})
	signed := s.write(root+"/root/sign-intermediate", data{"csr": request.Data["csr"], "format": "pem_bundle", "ttl": "50h"})
	s.write(issuer+"/intermediate/set-signed", data{"certificate": signed.Data["certificate"]})
	for role, fromRequest := range map[string]bool{"strict": false, "lax": true} {
		s.write(issuer+"/roles/"+role, data{
			"allow_any_name": true, "allowed_uri_sans": "outflow://*", "key_type": "ec", "use_csr_common_name": fromRequest, "use_csr_sans": fromRequest,
		})
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	csr, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: pkix.Name{CommonName: "other"}}, key)
	must(t, err)
	client := s.client(vault.Settings{Token: s.file("token", s.Token)})

	chain, err := client.Sign(t.Context(), issuer+"/sign/strict", csr, "plant", []string{"outflow://agent/plant"}, time.Hour)
	if must(t, err); len(chain) != 3 {
		t.Fatalf("the chain has %d certificates", len(chain))
	}
	for i, name := range []string{"plant", "issuer", "root"} {
		certificate, err := x509.ParseCertificate(chain[i])
		if must(t, err); certificate.Subject.CommonName != name {
			t.Errorf("certificate %d is for %s", i, certificate.Subject)
		}
		if i == 0 && (!key.PublicKey.Equal(certificate.PublicKey) || time.Until(certificate.NotAfter).Round(10*time.Minute) != time.Hour) {
			t.Errorf("the leaf has another key, or lasts until %s", certificate.NotAfter)
		}
	}
	_, err = client.Sign(t.Context(), issuer+"/sign/lax", csr, "plant", []string{"outflow://agent/plant"}, time.Hour)
	fails(t, err, fault.Invalid, "use_csr_sans=false")
}
