package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	pb "hookgate.example/limit_searches/pb"
)

// An object keeps each value as the host wrote it. A struct would take "Query" for "query" and
// drop unknown keys, and `any` would round big integers.
type object map[string]json.RawMessage

// get decodes one value. If the key is absent, it leaves `into` as it is.
func (o object) get(key string, into any) error {
	if raw, present := o[key]; present {
		if err := json.Unmarshal(raw, into); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}

func (o object) set(key string, value any) (err error) {
	o[key], err = encode(value)
	return err
}

func encode(value any) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false) // It can make a payload six times as large.
	err := encoder.Encode(value)
	return buffer.Bytes(), err
}

type toolCall struct{ payload, parameters object }

func parseToolCall(event *pb.Event) (call toolCall, err error) {
	if err = json.Unmarshal(event.Payload, &call.payload); err == nil {
		err = call.payload.get("parameters", &call.parameters)
	}
	return call, err
}

// with sets one parameter, and returns the whole payload for a reply.
func (call toolCall) with(key string, value any) ([]byte, error) {
	for name := range call.parameters {
		// Keys cannot be kept raw, and this is what Go makes of half an emoji.
		if strings.ContainsRune(name, utf8.RuneError) {
			return nil, errors.New("a rewrite could alter a parameter's name")
		}
	}
	if err := cmp.Or(call.parameters.set(key, value), call.payload.set("parameters", call.parameters)); err != nil {
		return nil, err
	}
	return encode(call.payload)
}
