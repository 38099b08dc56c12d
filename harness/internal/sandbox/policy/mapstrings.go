package policy

import (
	"reflect"
)

// MapStrings returns a deep copy of value in which change has replaced every string, map keys included.
// It finds the strings by reflection, so that a new field of a policy needs no code here.
// Unexported fields are copied unchanged.
func MapStrings[T any](value T, change func(string) string) T {
	mapStrings(reflect.ValueOf(&value).Elem(), change)
	return value
}

// mapStrings changes v in place. It copies whatever v points to before it changes that.
func mapStrings(v reflect.Value, change func(string) string) {
	changedCopy := func(original reflect.Value) reflect.Value {
		c := reflect.New(original.Type()).Elem()
		c.Set(original)
		mapStrings(c, change)
		return c
	}
	switch kind := v.Kind(); {
	case !v.CanSet() || v.IsZero() && kind != reflect.String && kind != reflect.Struct:
	case kind == reflect.String:
		v.SetString(change(v.String()))
	case kind == reflect.Pointer:
		v.Set(changedCopy(v.Elem()).Addr())
	case kind == reflect.Struct:
		for i := range v.NumField() {
			mapStrings(v.Field(i), change)
		}
	case kind == reflect.Slice:
		list := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		reflect.Copy(list, v)
		for i := range list.Len() {
			mapStrings(list.Index(i), change)
		}
		v.Set(list)
	case kind == reflect.Map:
		entries := reflect.MakeMap(v.Type())
		for key, value := range v.Seq2() {
			entries.SetMapIndex(changedCopy(key), changedCopy(value))
		}
		v.Set(entries)
	}
}
