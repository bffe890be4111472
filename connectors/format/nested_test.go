package format_test

import (
	"strings"
	"testing"
)

func TestJSON(t *testing.T) {
	const a, b = `{"id": 1, "price": 2, "tags": ["a"], "to": {"zip": "00450"}}`, `{"to": null, "ID": 9007199254740993, "price": 2.5, "tags": []}`
	const clean = "id:int64|price:float64|tags:list<text>|to:struct<zip:text>\n1|2|[\"a\"]|[\"00450\"]\n9007199254740993|2.5|[]|~"
	long := strings.Repeat("x", 1<<20)
	expectAll(t, "a.json", []example{
		{"array", "\ufeff[\r\n" + a + ",\r\n" + b + "\r\n]", "", clean},
		{"lines", a + "\n\n" + b, "", clean},
		{"path", `{"meta": {"rows": [7]}, "pages": [{"rows": [` + a + `]}, {"rows": null}, {"rows": [` + b + `]}], "n": 2}`, "read: {record: pages/rows}", clean},
		{"long line", `{"a": "` + long + `"}`, "", "a\n" + long},
		{"escapes", `{"\u00e9": "\"\\\n\ud83d\ude00"}`, "", "é\n\"\\\n😀"},
		{"mixtures stay text", `{"a": 1, "b": 0.12345678901234567890123, "c": {}} {"a": {"x": ["<", 1e2]}, "b": 1}`, "",
			"a|b|c\n1|0.12345678901234567890123|{}\n{\"x\":[\"<\",1e2]}|1|~"},
		{"declared", `{"p": 1.1, "to": [{"on": "31 Jan 2024"}], "raw": {"a": 1}}`, `columns: {p: {type: "decimal(5,2)"}, to.on: {type: date}, raw: {type: text}}`,
			"p:decimal(5,2)|to:list<struct<on:date>>|raw\n1.10|[\"[\\\"2024-01-31\\\"]\"]|{\"a\":1}"},
		{"wrong path", `{"rows": [` + a + `]}`, "read: {record: items}", "!nothing at items...read.record"},
		{"cut short", "[" + a + ",\n" + b, "", "!line 2...ends in the middle"},
		{"trailing comma", "[" + a + ",\n\n]", "", "!line 3...trailing commas"},
		{"name twice", a + "\n" + `{"id": 1, "id": 2}`, "", "!line 2...two values for id"},
		{"not an object", "[" + a + ", 7]", "", "!not a JSON object"},
		{"half a character", `{"a": "\ud83d"}`, "", "!column a...half a character"},
		{"deep", `{"a": ` + strings.Repeat("[", 1<<20), "", "!deeper than the limit of 100"},
		{"many values", `{"a": [` + strings.Repeat("0,", 1<<20), "", "!limit of 250000 values"},
	})
	for _, e := range []example{
		{"new name", `{"id": 2, "vat": 1}`, "", "!b.jsonl, line 1...column vat"},
		{"new nested name", `{"to": {"city": "Oslo"}}`, "", "!column to.city"},
		{"another type", "\n" + `{"id": 2.5}`, "", `!b.jsonl, line 2, column id: "2.5" does not fit int64`},
		{"bad lines set aside", "{\"id\": 2\n{\"id\": 3, \"tags\": [\"x\"], \"to\": 7}\n{\"id\": 4}", "on_unfit: reject, select: [id, tags, to]",
			"id:int64|tags:list<text>|to:struct<zip:text>\n1|[\"a\"]|[\"00450\"]\n4|~|~"},
	} {
		t.Run(e.name, func(t *testing.T) { expect(t, files{"a.jsonl": a, "b.jsonl": e.content}, e.settings, e.want) })
	}
	expect(t, files{"a.jsonl": `{"n": [1]}`, "b.jsonl": `{"n": [2, "x"]} {"n": [3]}`}, "on_unfit: set_null", "n:list<int64>\n[\"1\"]\n~\n[\"3\"]")
}

func TestXML(t *testing.T) {
	const orders = `<order id="1"><city>K&#246;ln</city><tag>a</tag><tag>b</tag><sum unit="kg">2</sum></order>
<order id="2"><sum>3</sum><tag><![CDATA[<c>]]></tag></order>`
	const clean = "id|city|tag:list<text>|sum:struct<unit:text,value:text>\n1|Köln|[\"a\",\"b\"]|[\"kg\",\"2\"]\n2|~|[\"\\u003cc\\u003e\"]|[null,\"3\"]"
	expectAll(t, "a.xml", []example{
		{"children of the root", "<orders>" + orders + "</orders>", "", clean},
		{"path", `<x:e xmlns:x="urn:x" xmlns="urn:y"><order id="0"/><x:orders>` + orders + "</x:orders></x:e>", `read: {record: "x:orders/order"}`, clean},
		{"declared encoding", "<?xml version='1.0' encoding='windows-1252'?><r><o><a>\x80 \xe9</a></o></r>", "", "a\n€ é"},
		{"UTF-16 in name only", `<?xml version="1.0" encoding="utf-16"?><r><o a="é"/></r>`, "", "a\né"},
		{"nil, empty and indented", `<r xmlns:i="http://www.w3.org/2001/XMLSchema-instance"><o c="x"><a i:nil="true"/><b/><c>` + "\n  y\n</c></o></r>", "", "@c|a|b|c\nx|~||y"},
		{"several sorts of children", "<r><meta/>\n" + orders + "</r>", "", "!line 2...read.record"},
		{"wrong path", "<r>" + orders + "</r>", "read: {record: item}", "!there is r/order...read.record"},
		{"cut short", "<r>" + orders, "", "!line 2...not well-formed"},
		{"not UTF-8", "<r>\n<o a='\xe9'/></r>", "", "!line 2...read.encoding"},
		{"entities", `<!DOCTYPE r [<!ENTITY e SYSTEM "b.txt">]><r><o>&e;</o></r>`, "", "!&e;"},
		{"deep", strings.Repeat("<a>", 1<<16), "", "!deeper than the limit of 100"},
		{"long", "<r><o>" + strings.Repeat("x", 17<<20), "", "!16 MiB"},
	})
	expect(t, files{"a.xml": "<r><o><a>1</a></o></r>", "b.xml": "<r/>", "c.xml": "<r><o><a>1</a><a>2</a></o></r>"}, "", "!c.xml, line 1, column a...is repeated")
}
