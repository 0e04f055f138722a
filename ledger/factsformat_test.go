package ledger

import (
	"fmt"
	"reflect"
	"testing"
)

// A field that a walk forgets would be lost without a sign.
func TestEveryFactIsStored(t *testing.T) {
	var n int64
	var fill func(reflect.Value)
	fill = func(v reflect.Value) {
		switch n++; v.Kind() {
		case reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fill(v.Elem())
		case reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			fill(v.Index(0))
		case reflect.Struct:
			for i := range v.NumField() {
				fill(v.Field(i))
			}
		case reflect.String:
			v.SetString(fmt.Sprint(n))
		case reflect.Bool:
			v.SetBool(true)
		default:
			v.Set(reflect.ValueOf(n).Convert(v.Type()))
		}
	}
	var e Entry
	fill(reflect.ValueOf(&e.Facts).Elem())
	if stored := Reading(flat(&e)).entry(&Row{}); !reflect.DeepEqual(stored.Facts, e.Facts) {
		t.Errorf("wrote %+v\nread  %+v", e.Facts, stored.Facts)
	}
}
