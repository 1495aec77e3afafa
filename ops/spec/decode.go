package spec

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-ci/sluice/internal/yamlin"
)

// decoder fills a Spec from YAML nodes. Unlike the YAML library's decoder, it continues after an error, and it records
// the line of each key for validation messages. The key parameter of its methods is a dotted key path.
type decoder struct{ validator }

// decodeSpec returns the Spec that document defines. A field that has a problem keeps its zero value.
func decodeSpec(fileName string, document *yamlin.Node) (*Spec, Problems) {
	spec := &Spec{source: sourceMap{file: fileName, linesByKey: map[string]int{}}}
	decoder := decoder{validator{spec: spec}}
	decoder.decodeValue("", document, reflect.ValueOf(spec).Elem())
	return spec, decoder.problems
}

// decodeValue decodes node into target, which must be addressable, and records any problem at key. A type that
// implements shorthandDecoder gets the first chance to decode node.
func (d *decoder) decodeValue(key string, node *yamlin.Node, target reflect.Value) {
	if value, ok := target.Addr().Interface().(shorthandDecoder); ok && value.decodeShorthand(d, key, node) {
		return
	}
	switch target.Kind() {
	case reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		d.decodeValue(key, node, target.Elem())
	case reflect.Struct:
		d.decodeStruct(key, node, target)
	case reflect.Map:
		d.decodeMap(key, node, target)
	case reflect.Slice:
		d.decodeSlice(key, node, target)
	default:
		d.decodeScalar(key, node, target)
	}
}

// recordChildKey returns the key path of the child called name under parentKey, and records its line.
func (d *decoder) recordChildKey(parentKey, name string, line int) string {
	key := strings.TrimPrefix(parentKey+"."+name, ".")
	d.spec.source.linesByKey[key] = line
	return key
}

// checkMapping records a problem at key unless node is a mapping or null, which counts as an empty mapping.
func (d *decoder) checkMapping(key string, node *yamlin.Node) {
	if node.Kind != yamlin.Mapping && node.Kind != yamlin.Null {
		d.addProblem(key, "expected a mapping of keys to values, found %s", node.Kind)
	}
}

// decodeStruct decodes the mapping node into the struct target, and records a problem for each unknown key.
func (d *decoder) decodeStruct(key string, node *yamlin.Node, target reflect.Value) {
	d.checkMapping(key, node)
	fieldNames, fieldIndexes := listYAMLFields(target.Type())
	for _, name := range node.Keys {
		field := node.Fields[name]
		childKey := d.recordChildKey(key, name, field.Line)
		switch index := slices.Index(fieldNames, name); {
		case index >= 0:
			d.decodeValue(childKey, field.Value, target.Field(fieldIndexes[index]))
		case key == "" && strings.HasPrefix(name, "x-"):
			// Top-level x-* keys are ignored, so that users can define YAML anchors under them.
		default:
			d.addProblem(childKey, "unknown key; %s", SuggestName(name, fieldNames))
		}
	}
}

// listYAMLFields returns the YAML name and the field index of each field of structType that has a yaml tag.
func listYAMLFields(structType reflect.Type) (names []string, indexes []int) {
	for i := range structType.NumField() {
		if name := structType.Field(i).Tag.Get("yaml"); name != "" && name != "-" {
			names = append(names, name)
			indexes = append(indexes, i)
		}
	}
	return names, indexes
}

func (d *decoder) decodeMap(key string, node *yamlin.Node, target reflect.Value) {
	d.checkMapping(key, node)
	target.Set(reflect.MakeMap(target.Type()))
	for _, name := range node.Keys {
		field := node.Fields[name]
		value := reflect.New(target.Type().Elem()).Elem()
		d.decodeValue(d.recordChildKey(key, name, field.Line), field.Value, value)
		target.SetMapIndex(reflect.ValueOf(name).Convert(target.Type().Key()), value)
	}
}

// decodeSlice decodes node into the slice target. It accepts a single value as a list of one item, and null as an
// empty, non-nil list.
func (d *decoder) decodeSlice(key string, node *yamlin.Node, target reflect.Value) {
	items := node.Items
	if node.Kind != yamlin.List && node.Kind != yamlin.Null {
		items = []*yamlin.Node{node}
	}
	target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	for i, item := range items {
		d.decodeValue(d.recordChildKey(key, strconv.Itoa(i), item.Line), item, target.Index(i))
	}
}

// decodeScalar decodes node into target, which is a duration, an int, a bool or a string. It records a problem at key
// if node is not a valid value of that type.
func (d *decoder) decodeScalar(key string, node *yamlin.Node, target reflect.Value) {
	if node.Kind == yamlin.Null {
		d.addProblem(key, "has no value; set a value or remove the key")
		return
	}
	if !node.IsScalar() {
		d.addProblem(key, "expected one value, found %s; put quotes around it if it is a string", node.Kind)
		return
	}
	var err error
	var expected string
	switch pointer := target.Addr().Interface().(type) {
	case *time.Duration:
		*pointer, err = time.ParseDuration(node.Text)
		expected = "a duration such as 30m or 48h"
	case *int:
		*pointer, err = strconv.Atoi(node.Text)
		expected = "an integer"
	case *bool:
		*pointer, err = strconv.ParseBool(node.Text)
		expected = "true or false"
	default:
		target.SetString(node.Text)
	}
	if err != nil {
		d.addProblem(key, "%q is not %s", node.Text, expected)
	}
}
