package xmlfile

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

const document = "<!DOCTYPE r [<!ELEMENT r ANY>]>\r\n<r xmlns:i='urn:i'>\r\n <a b=\"1\" i:c='x\"'/><i:d xmlns:i=\"urn:j\" i:e = '&lt;'>é ]] &amp;\r</i:d >" +
	"<!-- <a> --><?p q?><größe i:f='\r\n'><![CDATA[<]]>\ufffd</größe><a.b-1>x\ty</a.b-1></r>\n"

// compare checks that a document gives the tokens that the library alone makes of it, or else an error too.
func compare(t *testing.T, content string) {
	if !utf8.ValidString(content) || strings.Contains(content, "encoding") || strings.HasPrefix(content, "\ufeff") || strings.Count(content, "<") > 100 {
		return
	}
	var got, want []string
	var wantErr error
	for decoder := xml.NewDecoder(strings.NewReader(content)); wantErr == nil; {
		var token xml.Token
		switch token, wantErr = decoder.Token(); token := token.(type) {
		case xml.StartElement:
			want = append(want, "<"+token.Name.Local)
			for _, a := range token.Attr {
				want = append(want, fmt.Sprint(a.Name.Local, a.Name.Space == "urn:i", a.Value))
			}
		case xml.EndElement:
			want = append(want, "/"+token.Name.Local)
		case xml.CharData:
			want = append(want, string(token))
		}
	}
	tokens, err := NewTokens(strings.NewReader(content), "")
	for err == nil {
		switch err = tokens.Next(); {
		case err != nil:
		case tokens.Kind == Start:
			got = append(got, "<"+tokens.Name.Local)
			for _, a := range tokens.Attrs {
				got = append(got, fmt.Sprint(a.Local, a.Prefix != "xmlns" && a.Prefix != "xml" && tokens.spaces[a.Prefix] == "urn:i", string(a.Value)))
			}
		case tokens.Kind == End:
			got = append(got, "/"+tokens.Name.Local)
		case tokens.Kind == Text:
			got = append(got, string(tokens.Text))
		}
	}
	if tokens.Close(); !slices.Equal(got, want) || errors.Is(err, io.EOF) != errors.Is(wantErr, io.EOF) {
		t.Fatalf("%.400q:\n%.80q, %v\nwant\n%.80q, %v", content, got, err, want, wantErr)
	}
}

func TestTokensAreTheLibrarys(t *testing.T) {
	typos := strings.Split("<|>|/|&|'|\"|=|:| |\r|\n|]]>|a|1|é|\x01|\uffff|", "|")
	random := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		at := random.IntN(len(document))
		compare(t, document[:at]+typos[random.IntN(len(typos))]+document[at+random.IntN(2):])
	}
	for cut := range len(document) { // at the end of the first window
		compare(t, strings.Repeat(" ", 128<<10-cut)+document)
	}
}

func FuzzTokens(f *testing.F) {
	f.Add(document)
	f.Fuzz(compare)
}
