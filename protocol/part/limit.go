package part

import "errors"

// limit is what a caller allows a Decoder below maxDecoded. The zero value sets none.
type limit struct {
	batch, page int64
	outgrown    bool
}

// Limit makes Next fail, before it takes the memory, for a batch or a page of more bytes.
func (d *Decoder) Limit(batch, page int64) { d.work.limit = limit{batch: batch, page: page} }

// Outgrown reports whether Next has failed only because of the Limit.
func (d *Decoder) Outgrown() bool { return d.work.limit.outgrown }

func (l *limit) check(batch, page int64) error {
	if l.batch > 0 && (batch > l.batch || page > l.page) {
		l.outgrown = true
		return errors.New("a batch of its rows takes more memory than was set aside")
	}
	return nil
}
