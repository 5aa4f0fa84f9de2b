package server

import (
	"sync/atomic"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"sandhub/hub"
	"sandhub/hub/auth"
	"sandhub/session/wire"
)

type metrics struct {
	registry       *prometheus.Registry
	calls          *prometheus.CounterVec
	latency        *prometheus.HistogramVec
	refusals       *prometheus.CounterVec
	sent, received prometheus.Counter
	sessions       atomic.Int64
}

func newMetrics(h *hub.Hub) *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(m.registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string, value func() int64) {
		add.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) })
	}
	m.calls = counter("sandhub_calls_total", "Calls that have ended, by tool and outcome.", "tool", "outcome")
	m.latency = add.NewHistogramVec(prometheus.HistogramOpts{
		Name: "sandhub_call_seconds", Help: "How long calls took.", Buckets: prometheus.ExponentialBuckets(0.00025, 4, 12),
	}, []string{"tool"})
	m.refusals = counter("sandhub_refusals_total", "Requests and calls that were turned away, by reason.", "reason")
	traffic := counter("sandhub_traffic_bytes_total", "Bytes on clients' connections.", "direction")
	m.sent = traffic.WithLabelValues("sent")
	m.received = traffic.WithLabelValues("received")
	add.NewCounterFunc(prometheus.CounterOpts{Name: "sandhub_network_refusals_total", Help: "Connections from sandboxes that the proxy refused."},
		func() float64 { return float64(h.Counts().Refusals) })
	gauge("sandhub_sessions", "Open WebSockets.", m.sessions.Load)
	gauge("sandhub_workspaces", "Workspaces that exist.", func() int64 { return h.Counts().Workspaces })
	gauge("sandhub_workspaces_running", "Workspaces that are running.", func() int64 { return h.Counts().Running })
	gauge("sandhub_workspaces_paused", "Workspaces that are paused.", func() int64 { return h.Counts().Paused })
	gauge("sandhub_output_kept_bytes", "Output of commands that is in memory.", func() int64 { return h.Counts().OutputBytes })
	return m
}

func (m *metrics) observe(tool, outcome string, took time.Duration) {
	m.calls.WithLabelValues(tool, outcome).Inc()
	m.latency.WithLabelValues(tool).Observe(took.Seconds())
	switch wire.Code(outcome) {
	case wire.Forbidden, wire.Refused, wire.Limit:
		m.refusals.WithLabelValues(outcome).Inc()
	}
}

func (m *metrics) serve(c echo.Context) error {
	if !c.Get(grantKey).(auth.Grant).IsAdmin() {
		return wire.Forbidden.Errorf("the metrics cover all workspaces, so they need the admin token")
	}
	promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}).ServeHTTP(c.Response(), c.Request())
	return nil
}
