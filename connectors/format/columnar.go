package format

import "io"

// chooseColumns keeps a columnar file from reading what the table leaves out. It reports whether
// every other column lands as the type that it has, so that rows can be added in runs.
func (l *loader) chooseColumns() (inRuns bool) {
	if l.file.Columnar == nil {
		return false
	}
	l.file.Columnar.Only(l.places)
	for i, place := range l.places {
		if place >= 0 {
			if of := l.Schema[i].Type; of.Nested() || !of.Equal(l.file.Columns[place].Type) {
				return false
			}
			inRuns = true
		}
	}
	return inRuns
}

// addRun adds the next rows a column at a time, unless the first needs a closer look or the file has ended.
func (l *loader) addRun() (added bool, err error) {
	source, columns := l.file.Columnar, l.into.Columns
	rows, rowBytes, err := source.Run()
	if err != nil && err != io.EOF { //nolint:errorlint // one that wraps it is a failure
		return false, l.file.fail(damaged("Parquet", err))
	}
	if rows = min(rows, l.into.Room(rowBytes+len(l.fileName))); rows == 0 {
		return false, nil
	}
	above := source.Line()
	size, err := source.AppendRun(columns, l.places, rows)
	if err != nil {
		return false, l.file.fail(damaged("Parquet", err))
	}
	for i := len(l.places); i < len(columns); i++ {
		l.addOrigin(i, above+1, rows)
	}
	return true, l.into.EndRows(rows, size+rows*len(l.fileName))
}
