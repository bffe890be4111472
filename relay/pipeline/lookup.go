package pipeline

import (
	"context"
	"errors"
	"math"
	"strconv"

	"outflow/protocol/api"
	"outflow/protocol/batch"
	"outflow/protocol/spec"
	"outflow/relay/expression"
	"outflow/relay/state"
)

// ask waits for an agent that is away, as a copy does: it may be slow to find a restarted relay.
func (e *Engine) ask(ctx context.Context, request *spec.Lookup) (api.Preview, error) {
	for {
		if answer, err := e.sources.LookUp(ctx, request); !errors.Is(err, state.ErrOffline) || ctx.Err() != nil {
			return answer, err
		}
	}
}

// lookup is the step that reads rows from a source. It changes nothing, so it is simply done again after a restart.
func (e *Engine) lookup(ctx context.Context, call *Call) (_ Outputs, err error) {
	request := call.Step.Lookup
	if expression.In(request.Query) {
		if request.Statement, err = call.Statement(request.Query); err != nil {
			return nil, err
		}
	}
	answer, err := e.ask(ctx, request)
	if err != nil {
		return nil, err
	}
	rows := make([]map[string]any, len(answer.Rows))
	for i := range rows {
		rows[i] = map[string]any{}
	}
	for c, column := range answer.Columns {
		typ, _ := batch.ParseType(column.Type) // one that is unknown stays text
		for i, row := range answer.Rows {
			if rows[i][column.Name] = nil; c < len(row) && row[c] != nil {
				rows[i][column.Name] = cellValue(typ, *row[c])
			}
		}
	}
	outputs := Outputs{"rows": rows, "count": len(rows), "first": nil}
	if len(rows) > 0 {
		outputs["first"] = rows[0]
	}
	return outputs, nil
}

// cellValue keeps as text what JSON could not hold exactly, such as a decimal with a fraction.
func cellValue(typ batch.Type, text string) any {
	switch {
	case typ.Kind == batch.Boolean:
		return text == "true"
	case typ.Kind == batch.Float32 || typ.Kind == batch.Float64:
		if number, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(number) && !math.IsInf(number, 0) {
			return number
		}
	case typ.Numeric():
		if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
			return whole
		}
	}
	return text
}
