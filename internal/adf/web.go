package adf

import (
	"encoding/json"
	"net/url"
	"regexp"
	"strings"

	"outflow/internal/jsonvalue"
)

var webAddress = regexp.MustCompile(`(?is)^(https?://[^/?#@\s]+)(/[^?#]*)?(?:\?([^#]*))?$`)

// web translates a Web activity into a step, and an endpoint that has its host and its secrets.
func (s scope) web(settings object) mapping {
	s.leftOver(settings, "url method headers body authentication httpRequestTimeout turnOffAsync")
	owner := s.pipeline.job + "_" + s.activity.step
	o := new(outline)
	o.add(join(s.term(settings.get("url"))))
	if first := append(o.holes, term{})[0]; strings.HasPrefix(o.text, string(firstHole)) && first.usual != nil {
		s.differs("Its address is now in relay.yaml, and no longer follows %s.", first.code)
		o.text = first.usual.literal() + strings.TrimPrefix(o.text, string(firstHole))
	}
	parts, signed := webAddress.FindStringSubmatch(strings.TrimSpace(o.text)), strings.Contains(o.text, hidden)
	if signed && hasHole(o.text) || !signed && (parts == nil || hasHole(parts[1])) {
		s.refuse("Its address is worked out in the run. Outflow calls only what is under `endpoints` in relay.yaml, with the path and query in the step.")
		return nil
	}
	// A web hook's address is its password, whether or not it looks like one.
	signed = signed || strings.EqualFold(settings.text("method"), "POST") && parts[3] != "" && !hasHole(o.text) && settings.get("authentication") == nil
	step := mapping{}.with("method", strings.ToUpper(s.settled("method", settings.get("method"))))
	if !signed {
		var query mapping
		for entry := range strings.SplitSeq(parts[3], "&") {
			if name, value, _ := strings.Cut(entry, "="); hasHole(name) {
				s.refuse("An expression gives a whole part of its address's query. Write each name out under `query`.")
			} else if name != "" {
				query = append(query, pair{unescaped(name, url.QueryUnescape), o.term(unescaped(value, url.QueryUnescape)).written()})
			}
		}
		step = step.with("path", o.term(unescaped(strings.TrimPrefix(parts[2], "/"), url.PathUnescape)).written()).with("query", query)
	}
	headers, secretHeaders := s.headers(settings.object("headers"))
	body := s.body(settings.get("body"))
	if _, isText := body.(string); isText && body != "" && settings.get("headers", "Content-Type") == nil {
		headers = headers.with("Content-Type", "application/json")
	}
	if step = step.with("headers", headers); body != "" {
		step = append(step, pair{"body", body})
	}
	way := settings.object("authentication").kind()
	if way != "" && way != "basic" && way != "none" && way != "serviceprincipal" {
		s.refuse("An endpoint cannot sign in by %s. Give it `oauth` or a `token` in relay.yaml.", settings.text("authentication", "type"))
	}
	if s.refusal != "" || strings.Contains(flow(step), hidden) {
		return mapping{{"http", step}}
	}
	if !settings.is("turnOffAsync") {
		s.differs("A reply of 202 ends the step, where the factory followed its Location. Add `poll` to wait for such a job.")
	}
	e := s.settings.entry(relayFile, s.settings.shortened(owner), func(e *entry) {
		e.section = "endpoints"
		secret := func(what, holds string) mapping {
			return s.settings.secret(relayFile, s.activity.step, what, holds+" of "+s.pipeline.name+"/"+s.activity.name+".")
		}
		if e.settings = (mapping{{"secret_url", nil}}); signed {
			e.settings[0].value = secret("url", "The whole address")
		} else {
			e.settings = mapping{{"url", parts[1]}}
		}
		var sent mapping
		for _, name := range secretHeaders {
			sent = append(sent, pair{name, secret(name, "The header "+name)})
		}
		e.settings = append(e.settings.with("plain_http", strings.HasPrefix(o.text, "http:")).with("secret_headers", sent), s.signIn(settings.object("authentication"), secret)...)
	})
	return mapping{{"http", append(mapping{{"endpoint", e.name}}, step...)}}
}

func unescaped(text string, unescape func(string) (string, error)) string {
	if plain, err := unescape(text); err == nil && hasHole(plain) == hasHole(text) {
		return plain
	}
	return text
}

func (s scope) headers(written object) (plain mapping, secret []string) {
	for _, name := range written.keys() {
		switch value := s.term(written[name]); {
		case secretName.MatchString(name) || strings.Contains(value.String(), hidden):
			if secret = append(secret, name); !value.fixed() {
				s.needs("The header %s was worked out in the run, and is now a fixed secret. For a token that expires, give the endpoint `oauth`.", name)
			}
		default:
			plain = append(plain, pair{name, value.written()})
		}
	}
	return plain, secret
}

// body gives JSON its shape back, so that a quote or a line's end in a value cannot break it.
func (s scope) body(written any) any {
	if o := asObject(written); o != nil && o.kind() != "expression" && o.kind() != "securestring" {
		return s.data(written)
	}
	whole := s.term(written)
	if whole.blank() {
		return ""
	} else if whole.valueType != textType {
		return whole.value()
	}
	o := new(outline)
	o.add(whole)
	var shaped any
	if !json.Valid([]byte(o.text)) || jsonvalue.Decode([]byte(o.text), &shaped) != nil || asObject(shaped) == nil || strings.Contains(strings.ToLower(o.text), `\ue`) ||
		holeInKey.MatchString(o.text) {
		return whole.written()
	}
	return mapTexts(shaped, func(text string) any { return o.term(text).value() })
}

var holeInKey = regexp.MustCompile(`[\x{E000}-\x{F8FF}][^"]*"\s*:|(?i)\\uf[0-8]`)

func (s scope) signIn(way object, secret func(what, holds string) mapping) mapping {
	fixed := func(setting string) string {
		text, known := s.term(way.get(setting)).byDefault()
		if !known || text == "" || strings.Contains(text, hidden) {
			s.needs("The export does not give the %s that it signs in with. Replace %s in relay.yaml.", setting, unknown)
			return unknown
		}
		return text
	}
	switch way.kind() {
	case "basic":
		return mapping{{"username", fixed("username")}, {"password", secret("password", "The password")}}
	case "serviceprincipal":
		return mapping{{"oauth", mapping{
			{"token_url", "https://login.microsoftonline.com/" + fixed("userTenant") + "/oauth2/v2.0/token"}, {"client_id", fixed("username")},
			{"client_secret", secret("client_secret", "The client secret")}, {"scopes", []any{strings.TrimSuffix(fixed("resource"), "/") + "/.default"}},
		}}}
	}
	return nil
}
