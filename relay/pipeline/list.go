package pipeline

import (
	"context"
	"path"
	"strconv"

	"outflow/internal/fault"
	"outflow/protocol/spec"
)

// list is the step that looks at a share's files. The agent answers with rows of a path, a size and a time.
func (e *Engine) list(ctx context.Context, call *Call) (Outputs, error) {
	request := call.Step.List
	answer, err := e.ask(ctx, &spec.Lookup{From: request.From, List: request})
	if err != nil {
		return nil, err
	}
	paths := request.Files().Paths()
	items := []Outputs{}
	for _, row := range answer.Rows {
		if len(row) != 3 || row[0] == nil || row[2] == nil {
			return nil, fault.New(fault.Failed, "the agent's list of files is damaged")
		}
		item := Outputs{"path": *row[0], "name": path.Base(*row[0]), "relative": paths.Below(*row[0]), "type": "Folder", "size": 0, "modified": *row[2]}
		if row[1] != nil {
			item["type"] = "File"
			item["size"], _ = strconv.Atoi(*row[1]) // the agent wrote a number
		}
		items = append(items, item)
	}
	switch {
	case request.Match != "":
		return Outputs{"items": items, "count": len(items)}, nil
	case len(items) > 0: // the first is what is at the path
		outputs := items[0]
		outputs["exists"], outputs["items"], outputs["count"] = true, items[1:len(items):len(items)], len(items)-1
		return outputs, nil
	case request.AllowMissing:
		return Outputs{"exists": false, "items": items, "count": 0}, nil
	}
	return nil, fault.New(fault.NotFound, "%s has no file at or below %s", request.From, request.Path).
		Fix("Check the name, letter case included. If it may be missing, add `allow_missing: true`.")
}
