package postgres

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"

	"outflow/connectors/source"
	"outflow/protocol/batch"
)

// sameInRuns decodes rows of the nth type twice. Bytes that arrive one at a time never make a run.
func sameInRuns(t *testing.T, n uint8, cells ...[]byte) {
	t.Helper()
	var answer []byte
	for _, cell := range cells {
		answer = slices.Concat(binary.BigEndian.AppendUint32(append(answer, 'D'), uint32(6+len(cell))), []byte{0, 1}, cell)
	}
	tag := fmt.Sprintf("SELECT %d\x00", len(cells))
	answer = append(binary.BigEndian.AppendUint32(append(answer, 'C'), uint32(4+len(tag))), tag+"Z\x00\x00\x00\x05I"...)
	outcome := func(from io.Reader) string {
		selection, _ := oneColumn(t, n)
		var rows []string
		into := batch.NewBuilder(batch.Options{
			Schema: batch.Schema{{Name: "c", Type: selection.Columns[0].Target}}, OnUnfit: batch.SetNull, BatchBytes: 4000, MaxRowBytes: 1 << 20,
			Emit: func(b *batch.Batch) error {
				for _, row := range b.Texts() {
					if rows = append(rows, "NULL"); row[0] != nil {
						rows[len(rows)-1] = "=" + *row[0]
					}
				}
				return nil
			},
		})
		d := rowDecoder{selection: selection, formats: []wireFormat{selection.Columns[0].Detail.(*columnType).format}, into: into}
		if _, err := d.answer(t.Context(), &source.Taker{From: from}); err != nil {
			return err.Error()
		}
		return fmt.Sprint(into.Flush(), into.Counts, rows)
	}
	if inRuns, byRow := outcome(bytes.NewReader(answer)), outcome(iotest.OneByteReader(bytes.NewReader(answer))); inRuns != byRow {
		t.Fatalf("type %d: %.400s against %.400s", n, inRuns, byRow)
	}
}

var nullCell = []byte("\xff\xff\xff\xff")

func TestRunsOfRowsDecodeAsSingleRowsDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for n := range len(builtIn) {
		for _, size := range []int{1, 2, 4, 8, 16, 70} {
			var cells [][]byte
			for range 300 {
				value := make([]byte, size)
				switch value[size-1] = byte(random.IntN(2)); random.IntN(40) {
				case 0:
					value = append([]byte{0x7f}, bytes.Repeat([]byte{0xff}, size-1)...)
				case 1:
					value = append([]byte{0x80}, make([]byte, size-1)...)
				case 2:
					value = bytes.Repeat([]byte{0xff}, size)
				case 3:
					cells = append(cells, nullCell)
				}
				cells = append(cells, counted("", value))
			}
			sameInRuns(t, uint8(2*n), cells...)
		}
	}
}

func FuzzRunsOfRows(f *testing.F) {
	f.Add(uint8(254), counted("", []byte("\x00\x01\x00\x00\x00\x00\x00\x02\x00\x07")))
	f.Add(uint8(6), []byte("\x7f\xff\xff\xffabc"))
	f.Fuzz(func(t *testing.T, n uint8, cell []byte) {
		sameInRuns(t, n, slices.Repeat([][]byte{nullCell, cell}, 20)...)
	})
}

func TestASmallNumericIsExactOrDeclined(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 20_000 {
		value, digits, places := make([]byte, 8), random.IntN(5), 1+random.IntN(16)
		want := new(big.Int)
		for i := range 4 {
			digit := 0
			if i < digits {
				digit = random.IntN(10_000) / int(powersOfTen[i]) * int(powersOfTen[i])
				value = binary.BigEndian.AppendUint16(value, uint16(digit))
			}
			want.Add(want.Mul(want, big.NewInt(10_000)), big.NewInt(int64(digit)))
		}
		_, rest := want.DivMod(want, new(big.Int).SetUint64(powersOfTen[16-places]), new(big.Int))
		if got, ok := smallNumeric(value, places); ok != (rest.Sign() == 0) || ok && got != want.Uint64() {
			t.Fatalf("%x with %d places: %d, %t", value[8:], places, got, ok)
		}
	}
}
