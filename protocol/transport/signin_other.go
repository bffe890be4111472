//go:build !windows

package transport

import "context"

func systemSignIns(context.Context, *Proxy, string) []signIn { return nil }
