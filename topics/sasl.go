package topics

import (
	"context"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// SASL holds the credentials for Kafka. An empty Mechanism means none.
type SASL struct {
	// Mechanism is PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.
	Mechanism      string
	User, Password string
}

// Supported reports whether the mechanism is one that pledger speaks.
func (s SASL) Supported() bool { return s.franz() != nil }

func (s SASL) franz() sasl.Mechanism {
	switch s.Mechanism {
	case sarama.SASLTypePlaintext:
		return plain.Auth{User: s.User, Pass: s.Password}.AsMechanism()
	case sarama.SASLTypeSCRAMSHA256:
		return scram.Auth{User: s.User, Pass: s.Password}.AsSha256Mechanism()
	case sarama.SASLTypeSCRAMSHA512:
		return scram.Auth{User: s.User, Pass: s.Password}.AsSha512Mechanism()
	}
	return nil
}

func (s SASL) configure(config *sarama.Config) {
	if !s.Supported() {
		return
	}
	settings := &config.Net.SASL
	settings.Enable, settings.Mechanism = true, sarama.SASLMechanism(s.Mechanism)
	settings.User, settings.Password = s.User, s.Password
	settings.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return &scramClient{mechanism: s.franz()} }
}

// scramClient lends franz-go's SCRAM to sarama, which has none of its own.
type scramClient struct {
	mechanism sasl.Mechanism
	session   sasl.Session
	done      bool
}

func (*scramClient) Begin(_, _, _ string) error { return nil }

func (c *scramClient) Step(challenge string) (string, error) {
	var reply []byte
	var err error
	if c.session == nil {
		c.session, reply, err = c.mechanism.Authenticate(context.Background(), "")
	} else {
		c.done, reply, err = c.session.Challenge([]byte(challenge))
	}
	return string(reply), err
}

func (c *scramClient) Done() bool { return c.done }
