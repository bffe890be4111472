package adf

import (
	"slices"
	"strings"
)

// rule translates a function that has a like in Outflow. In its format, %s is an argument.
type rule struct {
	valueType
	format string
	// arguments has a letter for each: t if it must be text, l for text whose letter case does not count, and v for any value.
	arguments string
	operator  bool
}

var rules = map[string]rule{
	"tolower": {textType, "lower(%s)", "t", false}, "toupper": {textType, "upper(%s)", "t", false}, "trim": {textType, "trim(%s)", "t", false},
	"replace": {textType, "replace(%s, %s, %s)", "ttt", false}, "split": {listType, "split(%s, %s)", "tt", false},
	"startswith": {booleanType, "hasPrefix(%s, %s)", "ll", false}, "endswith": {booleanType, "hasSuffix(%s, %s)", "ll", false},
	"indexof":     {numberType, "indexOf(%s, %s)", "ll", false},
	"lastindexof": {numberType, "lastIndexOf(%s, %s)", "ll", false},
	"base64":      {textType, "toBase64(%s)", "t", false}, "base64tostring": {textType, "fromBase64(%s)", "t", false},
	"contains": {booleanType, "has(%s, %s)", "vv", false}, "empty": {booleanType, "empty(%s)", "v", false},
	"length": {numberType, "len(%s)", "v", false}, "join": {textType, "join(map(%s, text(#)), %s)", "vt", false},
	"int": {numberType, "int(%s)", "v", false}, "float": {numberType, "float(%s)", "v", false}, "array": {listType, "[%s]", "v", false},
	"bool":    {booleanType, `lower(text(%s)) not in ["false", "0"]`, "v", true},
	"not":     {booleanType, "!%s", "v", true},
	"greater": {booleanType, "%s > %s", "vv", true}, "greaterorequals": {booleanType, "%s >= %s", "vv", true},
	"less": {booleanType, "%s < %s", "vv", true}, "lessorequals": {booleanType, "%s <= %s", "vv", true},
	"add": {numberType, "%s + %s", "vv", true}, "sub": {numberType, "%s - %s", "vv", true},
	"mul": {numberType, "%s * %s", "vv", true}, "mod": {numberType, "%s %% %s", "vv", true},
	"div":   {numberType, `type(%[1]s + %[2]s) == "int" ? int(%[1]s / %[2]s) : %[1]s / %[2]s`, "vv", true},
	"range": {listType, "%[1]s..(%[1]s + %[2]s - 1)", "vv", true},
	"take":  {anyType, "%s[:%s]", "vv", true}, "skip": {anyType, "%s[%s:]", "vv", true},
	"intersection": {listType, "uniq(filter(%s, # in %s))", "vv", true},
}

func (r rule) apply(arguments []term) term {
	for i, argument := range arguments {
		switch {
		case r.arguments[i] == 't':
			argument = argument.text()
		case r.arguments[i] == 'l' && argument.fixed():
			argument = constant(strings.ToLower(argument.literal()))
		case r.arguments[i] == 'l':
			argument = called(textType, "lower", argument.text())
		}
		arguments[i] = argument.plain()
	}
	if r.operator {
		return operated(r.valueType, r.format, arguments...)
	}
	values := make([]any, len(arguments))
	for i, argument := range arguments {
		values[i] = argument
	}
	return coded(r.valueType, r.format, values...)
}

func plainAll(terms []term) []term {
	plain := make([]term, len(terms))
	for i, t := range terms {
		plain[i] = t.plain()
	}
	return plain
}

func (s scope) function(name string, arguments []term) term {
	count := len(arguments)
	if t, is := s.timeFunction(name, arguments); is {
		return t
	}
	if change := map[string]func(string) string{"tolower": strings.ToLower, "toupper": strings.ToUpper}[name]; change != nil && count == 1 && arguments[0].fixed() {
		return constant(change(arguments[0].literal()))
	}
	if compares := strings.HasPrefix(name, "greater") || strings.HasPrefix(name, "less"); compares && count == 2 {
		for i, argument := range arguments {
			if argument.valueType == anyType && arguments[1-i].valueType == numberType { // a lookup gives a decimal as text
				arguments[i] = called(numberType, "float", argument)
			}
		}
	}
	if name == "split" && count == 2 { // as a container is taken from a trigger's path
		whole, known := arguments[0].byDefault()
		t := rules[name].apply(slices.Clone(arguments))
		if known && arguments[1].fixed() {
			t.usual = new(constant([]any{strings.Split(whole, arguments[1].literal())[0]}))
		}
		return t
	}
	if rule, found := rules[name]; found && len(rule.arguments) == count {
		return rule.apply(arguments)
	}
	if name == "equals" && count == 2 {
		return equals(arguments[0], arguments[1])
	}
	return s.composed(name, plainAll(arguments))
}

// composed translates the functions that no one format covers, since their arguments vary in number or type.
func (s scope) composed(name string, arguments []term) term {
	count := len(arguments)
	chain := func(kind valueType, operator string) term {
		return operated(kind, strings.Repeat("%s "+operator+" ", count-1)+"%s", arguments...)
	}
	switch {
	case name == "concat" || name == "string" && count == 1:
		return join(arguments...)
	case name == "createarray":
		return coded(listType, "[%s]", sources(arguments))
	case name == "guid" && count == 0:
		s.differs("guid() is the id of the step's try, which is unique but not in the form of a GUID.")
		return coded(textType, "step.id")
	case count == 0:
	case name == "and":
		return chain(booleanType, "&&")
	case name == "or":
		return chain(booleanType, "||")
	case name == "coalesce":
		return chain(anyType, "??")
	case name == "min" || name == "max":
		return called(numberType, name, arguments...)
	case name == "union":
		return coded(listType, "uniq(concat(%s))", sources(arguments))
	case name == "json" && count == 1 && arguments[0].valueType == textType:
		return called(anyType, "fromJSON", arguments[0])
	case name == "json" && count == 1:
		return called(anyType, "fromJSON", arguments[0].text())
	case (name == "first" || name == "last") && count == 1:
		return end(name, arguments[0])
	case name == "if" && count == 3:
		t := operated(anyType, "%s ? %s : %s", arguments...)
		if arguments[1].valueType == arguments[2].valueType {
			t.valueType = arguments[1].valueType
		}
		return t
	case name == "substring" && count == 2:
		return coded(textType, "%s[%s:]", arguments[0].text().operand(), arguments[1])
	case name == "substring" && count == 3:
		end := arguments[2]
		if arguments[1].literal() != "0" {
			end = operated(numberType, "%s + %s", arguments[1], end)
		}
		return coded(textType, "%s[%s:%s]", arguments[0].text().operand(), arguments[1], end)
	}
	return s.cannot("Outflow has nothing for the function %s with %d arguments.", name, count)
}

// end gives the first or last of a list's items, or of a text's characters.
func end(which string, of term) term {
	character := coded(textType, map[string]string{"first": "%s[:1]", "last": "%s[-1:]"}[which], of.operand())
	switch of.valueType {
	case textType:
		return character
	case listType:
		return called(anyType, which, of)
	}
	return operated(anyType, `type(%s) == "string" ? %s : %s`, of, character, called(anyType, which, of))
}

func equals(a, b term) term {
	if b.valueType == statusType {
		a, b = b, a
	}
	switch {
	case a.valueType == statusType && b.fixed():
		return operated(booleanType, "%s == %s", a, constant(strings.ToLower(b.literal())))
	case (a.valueType == anyType || b.valueType == anyType) && a.plain().valueType != textType && b.plain().valueType != textType:
		return called(booleanType, "equal", a, b)
	}
	return operated(booleanType, "%s == %s", a.plain(), b.plain())
}

// timeFunction translates the functions that take or give a time. Each takes a format as its last argument.
func (s scope) timeFunction(name string, arguments []term) (t term, is bool) {
	unit, adds := strings.CutPrefix(strings.TrimSuffix(name, "s"), "add")
	adds = adds && slices.Contains([]string{"day", "hour", "minute", "second"}, unit)
	needed, is := map[string]int{
		"utcnow": 0, "formatdatetime": 1, "startofday": 1, "startofhour": 1, "startofmonth": 1, "addtotime": 3, "subtractfromtime": 3,
		"getpasttime": 2, "getfuturetime": 2, "convertfromutc": 2, "converttoutc": 2, "converttimezone": 3,
		"dayofweek": 1, "dayofmonth": 1, "dayofyear": 1, "ticks": 1,
	}[name]
	if adds {
		needed, is = 2, true
	}
	if !is || len(arguments) < needed || len(arguments) > needed+1 {
		return t, false
	}
	now := coded(timeType, "now()")
	from := append(arguments[:len(arguments):len(arguments)], now)[0]
	kind := timeType
	if from.valueType == localTimeType {
		kind = localTimeType
	}
	if t = from; !from.isTime() {
		t = called(timeType, "toTime", from)
	}
	switch name {
	case "utcnow":
		t = now
	case "formatdatetime":
		if len(arguments) > needed {
			t = from
		}
	case "startofday", "startofhour", "startofmonth":
		t = called(kind, "startOf", from, constant(strings.TrimPrefix(name, "startof")))
	case "addtotime":
		t = called(kind, "addTime", from, arguments[1], arguments[2])
	case "subtractfromtime":
		t = coded(kind, "addTime(%s, -%s, %s)", from, arguments[1].operand(), arguments[2])
	case "getfuturetime":
		t = called(timeType, "addTime", now, arguments[0], arguments[1])
	case "getpasttime":
		t = coded(timeType, "addTime(now(), -%s, %s)", arguments[0].operand(), arguments[1])
	case "convertfromutc":
		t = called(localTimeType, "inZone", from, arguments[1])
	case "converttoutc":
		t = called(timeType, "fromZone", from, arguments[1])
	case "converttimezone":
		if !strings.EqualFold(arguments[1].literal(), "UTC") {
			from = called(timeType, "fromZone", from, arguments[1])
		}
		t = called(localTimeType, "inZone", from, arguments[2])
	case "dayofweek":
		return coded(numberType, "int(%s.Weekday())", t.operand()), true
	case "dayofmonth":
		return coded(numberType, "%s.Day()", t.operand()), true
	case "dayofyear":
		return coded(numberType, "%s.YearDay()", t.operand()), true
	case "ticks":
		return operated(numberType, "%s.UnixMicro() * 10 + 621355968000000000", t), true
	default:
		t = called(kind, "addTime", from, arguments[1], constant(unit))
	}
	if len(arguments) > needed {
		t = called(textType, "formatTime", t, arguments[needed])
	}
	if name == "formatdatetime" {
		t.unformatted = &from
	}
	return t, true
}
