// Package mongo makes a MongoDB server the primary of a replica set of one, which transactions and change streams need,
// and gives it an account.
//
// Only a client can do that, and MongoDB's packages come without one. The driver is too heavy to be linked into every
// user's tests, so this package speaks the little of the wire protocol that the job takes.
//
// It imports no other package of the toolkit.
package mongo

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"
)

// nowhere is a member's address that no system call can be made for, as it is too long for a Unix socket.
var nowhere = strings.Repeat("/nowhere", 16) + ".sock:1"

// MakePrimary returns once the server at an address takes writes, and names that address to its clients. It must be
// called after each boot. name is the value of --replSet, and password is the content of the key file, or "".
func MakePrimary(ctx context.Context, name, address, password string) error {
	return withConn(ctx, address, password, func(c conn) error { return c.makePrimary(ctx, name, address) })
}

// AddRootUser adds an account with all rights to the database admin. Its password is that of the key file.
func AddRootUser(ctx context.Context, address, name, password string) error {
	return withConn(ctx, address, password, func(c conn) error {
		_, err := c.run("admin", doc{"createUser", name, "pwd", password, "roles", list{"root"}})
		return err
	})
}

func withConn(ctx context.Context, address, password string, use func(conn) error) error {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	c := conn{socket}
	if password != "" {
		if err := c.logIn(password); err != nil {
			return err
		}
	}
	return use(c)
}

func (c conn) makePrimary(ctx context.Context, name, address string) error {
	// By default a member waits 15 seconds before it stops, from version 5 on. Earlier versions lack the parameter.
	_, _ = c.run("admin", doc{"setParameter", 1, "shutdownTimeoutMillisForSignaledShutdown", 0})
	if err := c.configure(ctx, name, address); err != nil {
		return err
	}
	// At its next boot the server dials the stored address to learn whether that is its own. After a snapshot the port
	// belongs to someone else. The server reads the stored configuration only when it boots.
	change := doc{"q", doc{}, "u", doc{"$set", doc{"members.0.host", nowhere}}}
	_, err := c.run("local", doc{"update", "system.replset", "updates", list{change}, "writeConcern", doc{"j", true}})
	return err
}

// configure makes the server the only member of its set, and waits for its election.
func (c conn) configure(ctx context.Context, name, address string) error {
	const alreadyInitialized, notYetInitialized, configurationInProgress = 23, 94, 109
	config := doc{"_id", name, "version", 1, "protocolVersion", 1, "members", list{doc{"_id", 0, "host", address}}}
	err := poll(ctx, func() (bool, error) {
		_, err := c.run("admin", doc{"replSetReconfig", config, "force", true})
		if codeOf(err) == notYetInitialized {
			_, err = c.run("admin", doc{"replSetInitiate", config})
		}
		// A server that is still loading its stored configuration refuses both commands.
		if code := codeOf(err); code == alreadyInitialized || code == configurationInProgress {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return err
	}
	return poll(ctx, func() (bool, error) {
		state, err := c.run("admin", doc{"isMaster", 1})
		return state["ismaster"] == true, err
	})
}

func poll(ctx context.Context, try func() (done bool, _ error)) error {
	for {
		if done, err := try(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// A refusal is the server's error for a command.
type refusal struct {
	command any
	reply   reply
}

func (r refusal) Error() string {
	if failed := r.reply.child("writeErrors").child("0"); failed != nil {
		r.reply = failed
	}
	return fmt.Sprintf("%v: %v", r.command, r.reply["errmsg"])
}

func codeOf(err error) int {
	r, _ := errors.AsType[refusal](err)
	code, _ := r.reply["code"].(int)
	return code
}
