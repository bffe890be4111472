package vault

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"time"

	"outflow/internal/fault"
)

// Sign has the PKI engine sign a request at a path such as pki/sign/outflow. It returns DER certificates:
// the leaf, which has exactly the common name and URIs that were asked for, and then Vault's chain of authorities.
func (c *Client) Sign(ctx context.Context, path string, csrDER []byte, commonName string, uris []string, lifetime time.Duration) (chain [][]byte, err error) {
	reply, _, err := c.call(ctx, strings.Trim(path, "/"), map[string]any{
		"csr":         string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: csrDER})),
		"common_name": commonName, "uri_sans": strings.Join(uris, ","), "ttl": int(lifetime.Seconds()), "format": "pem",
	})
	if err != nil {
		return nil, err
	}
	authorities, _ := reply.Data["ca_chain"].([]any)
	if len(authorities) == 0 {
		authorities = []any{text(reply, "issuing_ca")}
	}
	for _, certificate := range append([]any{text(reply, "certificate")}, authorities...) {
		block, _ := pem.Decode(fmt.Append(nil, certificate))
		if block == nil {
			return nil, fault.New(fault.Invalid, "Vault returned no certificate from %s", path).Fix("Name a role of the PKI engine, like pki/sign/outflow.")
		}
		chain = append(chain, block.Bytes)
	}
	leaf, err := x509.ParseCertificate(chain[0])
	if err != nil {
		return nil, fmt.Errorf("the certificate from %s: %w", path, err)
	}
	var got []string
	for _, uri := range leaf.URIs {
		got = append(got, uri.String())
	}
	// By default a role takes the names from the request, which would let its sender choose who to be.
	if slices.Sort(got); leaf.Subject.CommonName != commonName || !slices.Equal(got, slices.Sorted(slices.Values(uris))) {
		return nil, fault.New(fault.Invalid, "the certificate from %s has other names than were asked for", path).
			Fix("Set use_csr_common_name=false and use_csr_sans=false on the role.")
	}
	return chain, nil
}
