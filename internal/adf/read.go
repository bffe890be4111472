package adf

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"outflow/internal/fault"
	"outflow/internal/jsonvalue"
)

const maxFile = 64 << 20

// The kinds of object, as the report names them.
const (
	kindRuntime  = "integration runtime"
	kindService  = "linked service"
	kindDataset  = "dataset"
	kindPipeline = "pipeline"
	kindActivity = "activity"
	kindTrigger  = "trigger"
	kindGlobal   = "global parameter"
	kindFactory  = "factory"
	kindFile     = "file"
)

// kindsByFolder goes by a folder of the Git layout, or by the end of an ARM type.
var kindsByFolder = map[string]string{
	"integrationruntime": kindRuntime, "linkedservice": kindService, "dataset": kindDataset, "pipeline": kindPipeline,
	"trigger": kindTrigger, "factory": kindFactory, "factorie": kindFactory, "globalparameter": kindGlobal, "dataflow": "data flow",
	"credential": "credential", "managedvirtualnetwork": "managed network", "managedprivateendpoint": "private endpoint",
	"adfcdc": "change capture", "notebook": "notebook", "sqlscript": "SQL script",
}

func kindOf(folder string) string {
	return kindsByFolder[strings.TrimSuffix(strings.ToLower(folder), "s")]
}

// resource is one of a factory's objects.
type resource struct {
	kind, name string
	object
}

type factory struct {
	resources []*resource
	byName    map[string]*resource
	globals   object
	// problems are files that could not be used.
	problems []Finding
}

func (f *factory) find(kind, name string) *resource { return f.byName[kind+"/"+strings.ToLower(name)] }

func (f *factory) all(kind string) []*resource {
	return slices.DeleteFunc(slices.Clone(f.resources), func(r *resource) bool { return r.kind != kind })
}

func (f *factory) add(kind, name string, properties object, file string) {
	switch earlier := f.find(kind, name); {
	case kind == kindFactory:
		f.add(kindGlobal, name, properties.object("globalParameters"), file)
	case kind == kindGlobal:
		for name, parameter := range properties {
			f.globals[name] = parameter
		}
	case earlier != nil:
		f.problem(file, fmt.Sprintf("Its %s %s was passed over, since another file has one of that name. Import one factory at a time.", kind, name))
	default:
		r := &resource{kind, name, properties}
		f.resources, f.byName[kind+"/"+strings.ToLower(name)] = append(f.resources, r), r
	}
}

func (f *factory) problem(file, text string) {
	f.problems = append(f.problems, Finding{Kind: kindFile, Name: file, Status: NeedsWork, Notes: []string{text}})
}

// readJSON never quotes the file, which may hold a secret.
func readJSON(file string) (object, error) {
	opened, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(opened, unicode.BOMOverride(transform.Nop)), maxFile+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > maxFile:
		return nil, fmt.Errorf("it is larger than %d MiB", maxFile>>20)
	case !utf8.Valid(data):
		return nil, errors.New("it is not UTF-8 text")
	}
	var value any
	if syntax, broken := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); broken {
		return nil, fmt.Errorf("it is not valid JSON at line %d", 1+bytes.Count(data[:syntax.Offset], []byte("\n")))
	}
	err = jsonvalue.Decode(data, &value)
	return asObject(value), err
}

func jsonFiles(root string) (files []string, err error) {
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules"):
			return fs.SkipDir
		case !entry.IsDir() && strings.EqualFold(path.Ext(name), ".json"):
			files = append(files, name)
		}
		return nil
	})
	return files, err
}

// load reads a Git folder, an ARM template, or a folder with one.
func load(source, parametersFile string) (*factory, error) {
	info, err := os.Stat(source)
	root, files := filepath.Dir(source), []string{filepath.Base(source)}
	if err == nil && info.IsDir() {
		root = source
		files, err = jsonFiles(root)
	}
	if err != nil {
		return nil, fault.New(fault.Invalid, "%w", err).Fix("Name a factory's Git folder, or its ARM template.")
	}
	f := &factory{byName: map[string]*resource{}, globals: object{}}
	templates := map[string]object{}
	for _, file := range files {
		content, err := readJSON(filepath.Join(root, file))
		switch kind := kindOfFile(filepath.Join(root, file), content); {
		case err != nil && !info.IsDir():
			return nil, fault.New(fault.Invalid, "%s: %w", source, err).Fix("Export it again.")
		case err != nil:
			f.problem(file, sentence(err))
		case len(content.list("resources")) > 0:
			templates[file] = content
		case kind != "" && content.object("properties") != nil:
			f.add(kind, cmp.Or(content.text("name"), strings.TrimSuffix(path.Base(file), path.Ext(file))), content.object("properties"), file)
		case kindOf(path.Base(path.Dir(file))) != "" && kind != kindFactory:
			f.problem(file, "It has no `properties`, as an object of Data Factory would.")
		}
	}
	if err := f.addTemplates(root, templates, parametersFile); err != nil {
		return nil, err
	}
	if len(f.resources) == 0 {
		err := fault.New(fault.Invalid, "there is no Data Factory object in %s", source)
		if len(f.problems) > 0 {
			return nil, err.Fix("%s: %s", f.problems[0].Name, f.problems[0].Notes[0])
		}
		return nil, err.Fix("Name the folder that holds pipeline/ and dataset/, or ARMTemplateForFactory.json.")
	}
	slices.SortStableFunc(f.resources, func(a, b *resource) int { return strings.Compare(a.name, b.name) })
	f.hideSecrets()
	return f, nil
}

// kindOfFile goes by the file's own word, then by its shape, and then by its folder.
func kindOfFile(file string, content object) string {
	properties := content.object("properties")
	switch byFolder := kindOf(filepath.Base(filepath.Dir(file))); {
	case strings.HasPrefix(content.kind(), "microsoft.datafactory/"):
		return kindOf(path.Base(content.kind()))
	case properties.get("activities") != nil:
		return kindPipeline
	case properties.object("linkedServiceName") != nil:
		return kindDataset
	case strings.HasSuffix(properties.kind(), "trigger"):
		return kindTrigger
	case properties.kind() == "selfhosted" || properties.kind() == "managed":
		return kindRuntime
	case properties.kind() == "mappingdataflow":
		return kindOf("dataflow")
	case byFolder == "" && properties.kind() != "" && properties.object("typeProperties") != nil:
		return kindService
	default:
		return byFolder
	}
}
