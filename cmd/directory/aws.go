package directory

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"sluice/connectors"
	"sluice/connectors/awsconn"
	"sluice/connectors/kinesis"
	"sluice/connectors/lambda"
	"sluice/connectors/sns"
	"sluice/connectors/sqs"
)

func (d *Directory) aws(c *connection, kind connectors.Kind) (connectors.Connector, error) {
	identity, err := d.identity(c)
	switch {
	case err != nil:
		return nil, err
	case kind == connectors.SQS:
		return sqs.New(identity, c.AWS.PayloadBuckets...), nil
	case kind == connectors.SNS:
		return sns.New(identity, c.AWS.PayloadBuckets...), nil
	case kind == connectors.Lambda:
		return lambda.New(identity), nil
	}
	return kinesis.New(identity), nil
}

// identity loads an AWS connection once, so that its users share credentials. The caller
// holds mu, and has refreshed.
func (d *Directory) identity(c *connection) (cfg aws.Config, err error) {
	if c.identity != nil {
		return *c.identity, nil
	}
	if s := c.AWS; s.Emulator {
		cfg = awsconn.Tune(aws.Config{Region: s.Region, BaseEndpoint: &s.Endpoint, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")})
	} else if cfg, err = awsconn.Load(d.ctx, awsconn.Settings{
		Region: s.Region, Endpoint: s.Endpoint, Profile: s.Profile, RoleARN: s.RoleARN, ExternalID: s.ExternalID,
		AccessKeyID: s.AccessKeyID, SecretAccessKey: s.SecretAccessKey,
	}); err != nil {
		return cfg, err
	}
	if c.ReadOnly {
		cfg = awsconn.ReadOnly(cfg)
	}
	c.identity = &cfg
	return cfg, nil
}
