package adf

import (
	"encoding/json"
	"slices"
	"strings"

	"outflow/internal/jsonvalue"
)

// declaredType is the type of a parameter or a variable.
type declaredType struct {
	valueType
	name string
	zero any
}

func typeNamed(name string) declaredType {
	switch name {
	case "int", "integer":
		return declaredType{numberType, "integer", json.Number("0")}
	case "float":
		return declaredType{numberType, "number", json.Number("0")}
	case "bool", "boolean":
		return declaredType{booleanType, "boolean", false}
	case "array":
		return declaredType{listType, "list", []any{}}
	case "object":
		return declaredType{anyType, "object", map[string]any{}}
	}
	return declaredType{textType, "text", ""}
}

// convert takes a value of the type, or text that spells one, as the factory's editor often saves it.
func (d declaredType) convert(value any) any {
	text, isText := value.(string)
	switch {
	case d.valueType == textType:
		return join(constant(value)).literal()
	case !isText:
		return value
	case d.valueType == booleanType:
		text = strings.ToLower(text)
	}
	if jsonvalue.Decode([]byte(text), &value) != nil {
		return nil
	}
	return value
}

func (d declaredType) holds(value any) bool {
	return value != nil && constant(value).valueType == d.valueType && (d.name != "integer" || !strings.ContainsAny(scalar(value), ".eE"))
}

type parameter struct {
	declaredType
	name string
	// usual is the default, or nil.
	usual  any
	secret bool
	// rewritten is a default with Outflow's column mappings, and overridden is set if a trigger or a step gives another value.
	rewritten  any
	overridden bool
}

func (p *pipeline) readParameters() {
	taken := names{}
	for _, name := range p.object.object("parameters").keys() {
		declared := p.object.object("parameters", name)
		own := &parameter{declaredType: typeNamed(declared.kind()), name: taken.unique(identifier(name, "parameter"))}
		if declared.kind() == "object" && (typeNamed("array").holds(own.convert(declared.get("defaultValue"))) || p.loopsOver(name)) {
			own.declaredType = typeNamed("array") // the factory takes a list for an object
		}
		usual := declared.get("defaultValue")
		if translator := mappingByDefault(usual); translator != nil {
			own.declaredType, usual = typeNamed("object"), map[string]any(translator)
		}
		own.secret = declared.kind() == "securestring" || holdsSecret(declared) || secretName.MatchString(name) && own.valueType == textType
		if usual != nil && own.holds(own.convert(usual)) && !anyText(usual, missingValue.MatchString) {
			own.usual = own.convert(usual)
		}
		p.parameters[strings.ToLower(name)] = own
	}
}

func (p *pipeline) loopsOver(parameter string) bool {
	return slices.ContainsFunc(p.ordered, func(a *activity) bool {
		return anyText(a.settings().get("items"), func(text string) bool {
			return strings.EqualFold(strings.TrimSpace(text), "@pipeline().parameters."+parameter)
		})
	})
}

func (s scope) parameter(name string) term {
	p := s.pipeline.parameters[strings.ToLower(name)]
	switch {
	case p == nil:
		return s.cannot("The pipeline has no parameter %s.", name)
	case p.secret:
		return constant(hidden)
	}
	t := term{code: "params"}.field(p.name).typed(p.valueType)
	if p.usual != nil {
		t.usual = new(constant(p.usual))
	}
	return t
}

func (p *pipeline) declareParameters(notes *remarks) (declared mapping) {
	for _, key := range sortedKeys(p.parameters) {
		own := p.parameters[key]
		if anyText(own.usual, func(text string) bool { return strings.Contains(text, "${{") }) {
			own.usual = nil
		}
		if anyText(own.usual, func(text string) bool { return strings.HasPrefix(text, "@") }) {
			notes.differs("The default of %s looks like an expression. It is plain text, as it was in the factory.", own.name)
		}
		usual := own.usual
		if usual != nil && own.rewritten != nil {
			usual = own.rewritten
		}
		switch {
		case own.secret:
			notes.differs("The parameter %s holds a secret and was left out, since a run's parameters are shown to all who see the run.", own.name)
		case own.usual == nil:
			declared = append(declared, pair{own.name, mapping{{"type", own.declaredType.name}}})
		case own.valueType == textType || own.valueType == booleanType || own.declaredType.name == "integer":
			declared = append(declared, pair{own.name, usual})
		default:
			declared = append(declared, pair{own.name, mapping{{"type", own.declaredType.name}, {"default", usual}}})
		}
	}
	return declared
}

// arguments translates the parameters that a trigger or an activity gives to a pipeline.
func (s scope) arguments(callee *pipeline, given object) (with mapping) {
	for _, name := range given.keys() {
		if callee.parameters[strings.ToLower(name)] == nil {
			s.differs("%s has no parameter %s, so that value was left out.", callee.name, name)
		}
	}
	known := object{}
	defer func() { callee.given[spell(known)] = known }()
	for _, key := range sortedKeys(callee.parameters) {
		switch p, value := callee.parameters[key], given.get(key); {
		case p.secret:
		case holdsSecret(value):
			s.refuse("The value for %s holds a secret, which Outflow does not pass as a parameter.", p.name)
		case holdsMapping(value) && spell(p.convert(value)) == spell(p.usual): // the editor repeats defaults
		case value != nil && (value != "" || p.valueType == textType):
			p.overridden = true
			with = append(with, pair{p.name, s.data(value)})
			if usual, found := s.term(value).usualValue(); found {
				known[key] = p.convert(usual)
			}
		case p.usual == nil:
			s.differs("Nothing gave %s a value, so it gets %s.", p.name, spell(p.zero))
			with = append(with, pair{p.name, p.zero})
		}
	}
	return with
}

// bind returns the scope of a dataset's or linked service's settings, given a reference to it.
func (s scope) bind(r *resource, reference object) scope {
	inner := s
	inner.own = map[string]term{}
	for name, declared := range r.object.object("parameters") {
		value := constant(asObject(declared).get("defaultValue"))
		if given := reference.get("parameters", name); given != nil {
			value = s.term(given)
		} else if text := value.literal(); strings.HasPrefix(text, "@") {
			value = s.term(text)
		}
		inner.own[strings.ToLower(name)] = value
	}
	return inner
}
