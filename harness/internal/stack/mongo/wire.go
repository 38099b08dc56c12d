package mongo

import (
	"bytes"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A doc is a BSON document to send: names and values in turn, as their order matters. A list is a BSON array.
type (
	doc  []any
	list []any
)

// A reply is a BSON document or array that was received. Values of the types that no caller reads are nil.
type reply map[string]any

func (r reply) child(name string) reply {
	child, _ := r[name].(reply)
	return child
}

// The types of BSON, from bsonspec.org.
const (
	typeDouble, typeString, typeDoc, typeList, typeBinary = 0x01, 0x02, 0x03, 0x04, 0x05
	typeObjectID, typeBool, typeTime, typeNull            = 0x07, 0x08, 0x09, 0x0a
	typeInt32, typeTimestamp, typeInt64                   = 0x10, 0x11, 0x12
)

var errMalformed = errors.New("the reply is not one of MongoDB")

type conn struct{ io.ReadWriter }

// run sends one command in an OP_MSG, whose header has a length, two ids, the operation, flags and a section's kind.
func (c conn) run(database string, command doc) (reply, error) {
	const opMsg, headerSize, maxSize = 2013, 21, 1 << 20
	body := slices.Concat(command, doc{"$db", database}).encode()
	header := slices.Concat(int32Bytes(headerSize+len(body)), make([]byte, 8), int32Bytes(opMsg), make([]byte, 5))
	if _, err := c.Write(slices.Concat(header, body)); err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(c, header); err != nil {
		return nil, err
	}
	size := readInt32(header)
	if size < headerSize || size > maxSize {
		return nil, errMalformed
	}
	body = make([]byte, size-headerSize)
	if _, err := io.ReadFull(c, body); err != nil {
		return nil, err
	}
	r, err := decode(body)
	if err == nil && (r["ok"] != 1.0 || r["writeErrors"] != nil) {
		err = refusal{command[0], r}
	}
	return r, err
}

// logIn does SCRAM-SHA-256, of RFC 5802, as the user whose password is the content of the key file.
func (c conn) logIn(password string) error {
	sign := func(key []byte, text string) []byte {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		return mac.Sum(nil)
	}
	first := "n=__system,r=" + rand.Text()
	r, err := c.run("local", doc{"saslStart", 1, "mechanism", "SCRAM-SHA-256", "payload", []byte("n,," + first)})
	if err != nil {
		return err
	}
	challenge, _ := r["payload"].(string)
	var nonce, encodedSalt string
	var rounds int
	_, scanErr := fmt.Sscanf(strings.ReplaceAll(challenge, ",", " "), "r=%s s=%s i=%d", &nonce, &encodedSalt, &rounds)
	salt, saltErr := base64.StdEncoding.DecodeString(encodedSalt)
	salted, err := pbkdf2.Key(sha256.New, password, salt, rounds, sha256.Size)
	if err := errors.Join(scanErr, saltErr, err); err != nil {
		return fmt.Errorf("%w: %w", errMalformed, err)
	}
	proof, last := sign(salted, "Client Key"), "c=biws,r="+nonce
	stored := sha256.Sum256(proof)
	subtle.XORBytes(proof, proof, sign(stored[:], first+","+challenge+","+last))
	for _, payload := range []string{last + ",p=" + base64.StdEncoding.EncodeToString(proof), ""} {
		step := doc{"saslContinue", 1, "conversationId", 1, "payload", []byte(payload)}
		if _, err := c.run("local", step); err != nil {
			return err
		}
	}
	return nil
}

func (d doc) encode() []byte {
	var body []byte
	for pair := range slices.Chunk(d, 2) {
		var kind byte
		var data []byte
		switch value := pair[1].(type) {
		case string:
			kind, data = typeString, slices.Concat(int32Bytes(len(value)+1), []byte(value), []byte{0})
		case []byte:
			kind, data = typeBinary, slices.Concat(int32Bytes(len(value)), []byte{0}, value)
		case int:
			kind, data = typeInt32, int32Bytes(value)
		case bool:
			kind, data = typeBool, []byte{map[bool]byte{true: 1}[value]}
		case doc:
			kind, data = typeDoc, value.encode()
		case list:
			var items doc
			for i, item := range value {
				items = append(items, strconv.Itoa(i), item)
			}
			kind, data = typeList, items.encode()
		}
		body = slices.Concat(body, []byte{kind}, []byte(pair[0].(string)), []byte{0}, data)
	}
	return slices.Concat(int32Bytes(len(body)+5), body, []byte{0})
}

// decode gives binary data as a string.
func decode(data []byte) (r reply, err error) {
	if len(data) < 5 {
		return nil, errMalformed
	}
	r = reply{}
	for rest := data[4 : len(data)-1]; len(rest) > 0 && err == nil; {
		kind := rest[0]
		name, value, _ := bytes.Cut(rest[1:], []byte{0})
		size := sizeOf(kind, value)
		if size < 0 || size > len(value) {
			return nil, errMalformed
		}
		switch value, rest = value[:size], value[size:]; kind {
		case typeDouble:
			r[string(name)] = math.Float64frombits(binary.LittleEndian.Uint64(value))
		case typeString:
			r[string(name)] = strings.TrimSuffix(string(value[4:]), "\x00")
		case typeBinary:
			r[string(name)] = string(value[5:])
		case typeInt32:
			r[string(name)] = readInt32(value)
		case typeBool:
			r[string(name)] = value[0] != 0
		case typeDoc, typeList:
			r[string(name)], err = decode(value)
		}
	}
	return r, err
}

// sizeOf returns the size of the value at the start of data, or -1.
func sizeOf(kind byte, data []byte) int {
	fixed := map[byte]int{
		typeNull: 0, typeBool: 1, typeInt32: 4, typeDouble: 8, typeTime: 8, typeTimestamp: 8, typeInt64: 8,
		typeObjectID: 12,
	}
	if size, ok := fixed[kind]; ok {
		return size
	}
	uncounted, ok := map[byte]int{typeDoc: 0, typeList: 0, typeString: 4, typeBinary: 5}[kind]
	if !ok || len(data) < 4 || readInt32(data) < 0 {
		return -1
	}
	return readInt32(data) + uncounted
}

func int32Bytes(n int) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(n)) }

func readInt32(data []byte) int { return int(int32(binary.LittleEndian.Uint32(data))) }
