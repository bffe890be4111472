package batch_test

import (
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"outflow/protocol/batch"
)

// convert returns a value's text after it has passed through a column, or "unfit".
func convert(typ batch.Type, text string) string {
	b := batch.Batch{Rows: 1, Columns: []batch.Column{{Type: typ}}}
	err := b.Columns[0].AppendParsed([]byte(text))
	switch {
	case errors.Is(err, batch.ErrCut):
		return *b.Texts()[0][0] + " cut"
	case err != nil:
		return "unfit"
	}
	return *b.Texts()[0][0]
}

func TestAValueIsConvertedExactlyOrNotAtAll(t *testing.T) {
	for name, cases := range map[string]map[string]string{
		"decimal(5,2)":  {"999.99": "999.99", "1000": "unfit", "-0.5": "-0.50", "1.230": "1.23", "1.235": "unfit", "1e2": "100.00", "125e-2": "1.25", "NaN": "unfit", "": "unfit", ".": "unfit", "1e45": "unfit", "0e999": "0.00", "1.2.3": "unfit", "1,50": "unfit"},
		"decimal(38,0)": {strings.Repeat("9", 38): strings.Repeat("9", 38), "-" + strings.Repeat("9", 38): "-" + strings.Repeat("9", 38), "1e38": "unfit", "340282366920938463463374607431768211457": "unfit"},
		"int8":          {"127": "127", "128": "unfit", "-128": "-128", "-129": "unfit", "5.0": "5", "2.75": "unfit"},
		"int64":         {"-9223372036854775808": "-9223372036854775808", "9223372036854775808": "unfit", "18446744073709551617": "unfit"},
		"double":        {"0.1": "0.1", "1.50": "1.5", "9007199254740993": "unfit", "1e400": "unfit", "1e-400": "unfit", "NaN": "NaN", "-Infinity": "-Inf", "0x10": "unfit"},
		"float":         {"0.1": "0.1", "16777217": "unfit"},
		"boolean":       {"1": "true", "f": "false", "9": "unfit"},
		"date":          {"2024-02-29": "2024-02-29", "2023-02-29": "unfit", "0000-00-00": "unfit", "2031-04-00": "unfit", "2027-01-02 00:00:00": "2027-01-02", "2027-01-02 00:00:01": "unfit", "01/02/2027": "unfit", "0200-06-01 BC": "-0199-06-01"},
		"timestamp":     {"2027-01-02T03:04:05+05:45": "2027-01-01 21:19:05Z", "2027-01-02 03:04:05.7654321-07": "2027-01-02 10:04:05.765432Z cut", "294276-06-01 00:00:00": "unfit", "infinity": "unfit", "2027-01-02 24:00:00": "unfit"},
		"timestamp_ntz": {"1969-12-31 23:59:59.9999990": "1969-12-31 23:59:59.999999", "2027-01-02 03:04+01": "unfit", "2027-01-02 03:04:05 x": "unfit"},
		"text":          {"größe": "größe", "\xff": "unfit"},
	} {
		typ, err := batch.ParseType(name)
		if err != nil {
			t.Fatal(err)
		}
		for text, want := range cases {
			if got := convert(typ, text); got != want {
				t.Errorf("%q as %s is %s, want %s", text, name, got, want)
			}
		}
	}
}

func TestDecimalsAgreeWithBigNumbers(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	digits := func(most int) (text string) {
		for range random.IntN(most + 1) {
			text += string("00123456789"[random.IntN(11)])
		}
		return text
	}
	for range 20_000 {
		precision := 1 + random.IntN(38)
		typ := batch.DecimalOf(precision, random.IntN(precision+1))
		text := []string{"", "-"}[random.IntN(2)] + "0" + digits(precision-typ.Scale+1) + "." + digits(typ.Scale+1)
		value, _ := new(big.Rat).SetString(text)
		unscaled := new(big.Rat).Mul(value, new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(typ.Scale)), nil)))
		want := value.FloatString(typ.Scale)
		if !unscaled.IsInt() || len(strings.TrimPrefix(unscaled.Num().String(), "-")) > precision {
			want = "unfit"
		}
		if got := convert(typ, text); got != want {
			t.Fatalf("%s as %s is %s, want %s", text, typ, got, want)
		}
	}
}

func TestTimestampsAgreeWithTheStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 20_000 {
		want := time.Date(2, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro() + random.Int64N(9990*365*86_400_000_000)
		text := time.UnixMicro(want).In(time.FixedZone("", (random.IntN(96)-48)*900)).Format(time.RFC3339Nano)
		column := batch.Column{Type: batch.Of(batch.Timestamp)}
		if err := column.AppendParsed([]byte(text)); err != nil || column.Numbers[0] != want {
			t.Fatalf("%s: %v, %v", text, column.Numbers, err)
		}
	}
}

func FuzzAppendParsed(f *testing.F) {
	for _, seed := range []string{"-12.50", "1e3", "2027-01-02T03:04:05.678+01:00", "0001-01-01 BC"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, typ := range []batch.Type{batch.DecimalOf(30, 4), batch.Of(batch.Int32), batch.Of(batch.Float64), batch.Of(batch.Timestamp)} {
			first := strings.TrimSuffix(convert(typ, text), " cut")
			beforeYearOne := typ.Kind == batch.Timestamp && (first[0] == '-' || strings.HasPrefix(first, "0000"))
			if again := convert(typ, first); again != first && !beforeYearOne {
				t.Fatalf("%q as %s is %s, and then %s", text, typ, first, again)
			}
		}
	})
}

func TestUnfitValuesFollowThePolicy(t *testing.T) {
	schema := batch.Schema{{Name: "id", Type: batch.Of(batch.Int32)}, {Name: "tags", Type: batch.ListOf(batch.Of(batch.Text))}, {Name: "on", Type: batch.Of(batch.Date)}}
	for policy, want := range map[batch.OnUnfit]string{
		batch.Fail:    `column on, row id=2: "0000-00-00" is not a date`,
		batch.SetNull: `1|["t1"]|2027-01-01|;2|["t2"]|NULL|;3|["t3"]|2027-01-03|;4|["t4"]|NULL|;{4 0 2 0}`,
		batch.Reject: `on|0000-00-00|is not a date|{"id":"2","on":"0000-00-00","tags":"[\"t2\"]"}|;on|x|is not a date|{"id":"4","on":"x","tags":"[\"t4\"]"}|;` +
			`1|["t1"]|2027-01-01|;3|["t3"]|2027-01-03|;{4 2 2 0}`,
	} {
		var got strings.Builder
		emit := func(b *batch.Batch) error {
			for _, row := range b.Texts() {
				for _, cell := range row {
					if cell == nil {
						cell = new("NULL")
					}
					got.WriteString(*cell + "|")
				}
				got.WriteString(";")
			}
			return nil
		}
		b := batch.NewBuilder(batch.Options{Schema: schema, Key: []int{0}, OnUnfit: policy, BatchBytes: 1 << 20, MaxRowBytes: 1 << 20, Emit: emit, EmitRejects: emit})
		var err error
		for i, date := range []string{"2027-01-01", "0000-00-00", "2027-01-03", "x"} {
			b.Columns[0].AppendNumber(int64(i + 1))
			b.Columns[1].Children[0].AppendBytes(fmt.Append(nil, "t", i+1))
			b.Columns[1].AppendNumber(1)
			if err = errors.Join(b.Note(2, b.Columns[2].AppendParsed([]byte(date))), b.EndRow(0)); err != nil {
				got.WriteString(strings.Split(err.Error(), "\n")[0])
				break
			}
		}
		if err == nil && b.Flush() == nil {
			fmt.Fprint(&got, b.Counts)
		}
		if got.String() != want {
			t.Errorf("%s:\n got %s\nwant %s", policy, &got, want)
		}
	}
}

func TestSourceDecimalsGetATypeThatHoldsThem(t *testing.T) {
	for declared, want := range map[[2]int]string{{4, -2}: "decimal(6,0)", {2, 5}: "decimal(5,5)", {38, 10}: "decimal(38,10)", {65, 30}: "text", {37, -2}: "text"} {
		if got := batch.DecimalOf(declared[0], declared[1]).String(); got != want {
			t.Errorf("%v lands as %s, want %s", declared, got, want)
		}
	}
}
