package format

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"outflow/connectors/format/record"
	"outflow/connectors/format/spelling"
	"outflow/connectors/storage"
	"outflow/protocol/batch"
)

const (
	proposalRows  = 10_000
	proposalBytes = 8 << 20
)

func (t *Table) propose(ctx context.Context, object storage.Object) (string, error) {
	var block strings.Builder
	err := t.each(ctx, Whole(object), func(file *opened) error {
		samples, err := t.sample(file)
		if err != nil {
			return file.fail(err)
		}
		for i, values := range samples {
			if name, doubt := t.suggest(file, values); name != "" {
				fmt.Fprintf(&block, "  %s: {type: %s}%s\n", yamlName(t.inputs[i].Name), yamlName(name), doubt)
			}
		}
		return errEnough
	})
	if err != nil && !errors.Is(err, errEnough) {
		return "", err
	}
	if block.Len() == 0 {
		return "", nil
	}
	return "columns:\n" + block.String(), nil
}

// sample returns the first values of each input that lands as text for want of a declared type.
func (t *Table) sample(file *opened) ([][]record.Value, error) {
	samples, names := make([][]record.Value, len(t.inputs)), record.NamesOf(t.inputs)
	open := make([]bool, len(t.inputs))
	for i, input := range t.inputs {
		open[i] = t.targets[i] >= 0 && input.Type.Kind == batch.Text && t.foundAsText(input.Name)
	}
	nulls := converter{table: t, kind: batch.Int64}
	for rows, size := 0, 0; rows < proposalRows && size < proposalBytes; rows++ {
		values, err := file.Next()
		if _, bad := errors.AsType[*record.BadRow](err); errors.Is(err, io.EOF) {
			break
		} else if err != nil && !bad {
			return nil, err
		}
		for place, v := range values {
			if file.Columns != nil {
				v.Name = file.Columns[place].Name
			}
			if i := names.Find(v.Name); i >= 0 && open[i] && !nulls.isNull(&v) {
				samples[i] = append(samples[i], record.Value{Kind: v.Kind, Type: v.Type, Number: v.Number, Text: bytes.Clone(v.Text)})
				size += 32 + len(v.Text)
			}
		}
	}
	return samples, nil
}

// suggest returns the name of a type for the values, or "", and a comment if a setting must go with it.
func (t *Table) suggest(file *opened, values []record.Value) (name, doubt string) {
	if len(values) == 0 {
		return "", ""
	}
	candidates := []batch.Type{batch.Of(batch.Date), batch.Of(batch.TimestampNTZ), batch.Of(batch.Timestamp), batch.Of(batch.Boolean)}
	if !slices.ContainsFunc(values, func(v record.Value) bool { return isCode(v.Text) }) {
		numbers := []batch.Type{batch.Of(batch.Int64)}
		if scale := mostDecimals(values); scale > 0 && scale <= 6 {
			numbers = []batch.Type{batch.DecimalOf(18, scale), batch.DecimalOf(batch.MaxPrecision, scale)}
		}
		candidates = slices.Concat(numbers, []batch.Type{batch.Of(batch.Float64)}, candidates)
	} else if len(bytes.Trim(values[0].Text, " 0123456789")) == 0 {
		return "", ""
	}
	for _, of := range candidates {
		if of.Kind == batch.TimestampNTZ && slices.ContainsFunc(values, func(v record.Value) bool { return hasZone(v.Text) }) {
			continue
		}
		if fits, doubtful := t.try(file, values, of); fits && !doubtful {
			return of.String(), ""
		} else if fits && of.Numeric() {
			return of.String(), " # needs read.decimal_mark"
		} else if fits {
			return of.String(), " # needs read.date_order, and read.years_from for years of two digits"
		}
	}
	return "", ""
}

// try reports whether no value is unfit for the type, and whether some can be read in two ways.
func (t *Table) try(file *opened, values []record.Value, of batch.Type) (fits, doubtful bool) {
	c, column := newConverter(t, file.Source, "", of), &batch.Column{Type: of}
	if file.Sample != nil {
		for _, v := range values[:min(len(values), len(file.Sample))] {
			c.learn(&v)
		}
	}
	for i := range values {
		err := c.append(column, &values[i])
		if _, unfit := errors.AsType[*batch.Unfit](err); unfit || errors.Is(err, batch.ErrCut) {
			return false, false
		}
		doubtful = doubtful || err != nil
	}
	return true, doubtful
}

// isCode reports whether a number would not give the text back, as with 00450, +4930123 and 12E3.
func isCode(text []byte) bool {
	text = bytes.TrimPrefix(bytes.TrimSpace(text), []byte("-"))
	digits := len(text) - len(bytes.TrimLeft(text, "0123456789"))
	_, exact := spelling.Float(text)
	return digits > 1 && text[0] == '0' || bytes.HasPrefix(text, []byte("+")) || digits > 18 && digits == len(text) ||
		exact && bytes.ContainsAny(text, "eE") && !bytes.ContainsAny(text, ".+-")
}

// mostDecimals returns the most digits that follow a value's last point or comma.
func mostDecimals(values []record.Value) (most int) {
	for _, v := range values {
		if mark := bytes.LastIndexAny(v.Text, ".,"); mark >= 0 {
			after := v.Text[mark+1:]
			most = max(most, len(after)-len(bytes.TrimLeft(after, "0123456789")))
		}
	}
	return most
}

func hasZone(text []byte) bool {
	_, clock, _ := bytes.Cut(text, []byte(":"))
	return bytes.ContainsAny(clock, "+-ZzUG")
}

// yamlName quotes all but a plain word.
func yamlName(name string) string {
	plain := name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789") == "" && name[0] > '9'
	if plain && !slices.Contains([]string{"null", "true", "false", "yes", "no", "on", "off", "y", "n"}, strings.ToLower(name)) {
		return name
	}
	return string(appendQuoted(nil, name))
}
