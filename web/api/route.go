package api

import (
	"cmp"
	"net/http"
	"reflect"
	"strings"
)

// route is one operation: how it is reached, who may call it, and what the reference says of it.
type route struct {
	id           string
	method, path string
	access       access
	summary      string
	about        string
	query        []parameter
	status       int            // of a success; 200 unless set
	also         map[int]string // other answers that are its own, and what they mean
	body         bodyLimit      // settingsBody unless set
	// find looks for what the path names, so that a 404 comes before any fault in the body.
	find func(*call) error

	tag     string
	in, out reflect.Type // nil if there is no body
	handle  func(*call) error
}

// on starts a route from a pattern such as "GET /orgs".
func on(pattern, id string, who access, r route) route {
	r.method, r.path, _ = strings.Cut(pattern, " ")
	r.id, r.access, r.status, r.body = id, who, cmp.Or(r.status, http.StatusOK), cmp.Or(r.body, settingsBody)
	return r
}

// gives completes a route that takes no body.
func gives[Out any](handle func(*call) (Out, error), r route) route {
	r.out = reflect.TypeFor[Out]()
	r.handle = func(c *call) error {
		out, err := handle(c)
		if err != nil {
			return err
		}
		return answer(c.w, c.status, jsonType, out)
	}
	return r
}

// takes completes a route with a JSON body.
func takes[In, Out any](handle func(*call, *In) (Out, error), r route) route {
	r.in = reflect.TypeFor[In]()
	return gives(func(c *call) (out Out, err error) {
		admitted, err := c.admitBody()
		if err != nil {
			return out, err
		}
		defer admitted.leave()
		var in In
		if err := c.readBody(admitted, &in); err != nil {
			return out, err
		}
		return handle(c, &in)
	}, r)
}

// does completes a route with no body either way.
func does(handle func(*call) error, r route) route {
	r.status = http.StatusNoContent
	r.handle = func(c *call) error {
		if err := handle(c); err != nil {
			return err
		}
		c.w.WriteHeader(c.status)
		return nil
	}
	return r
}

func tagged(tag string, routes ...route) []route {
	for i := range routes {
		routes[i].tag = tag
	}
	return routes
}
