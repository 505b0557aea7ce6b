package connectors

import "strings"

// Resource is a topic, stream, queue or function as another system names it, before
// it is resolved to a connection. The zero value is none.
type Resource struct {
	Kind Kind
	Name string
	// ARN, Account and Region are empty for a Kafka topic.
	ARN, Account, Region string
}

// ParseARN reads the ARN of a queue, an SNS topic, a stream or a function.
func ParseARN(arn string) (Resource, bool) {
	parts := strings.SplitN(arn, ":", 6)
	if len(parts) != 6 || parts[0] != "arn" {
		return Resource{}, false
	}
	r := Resource{Kind: Kind(parts[2]), Name: parts[5], ARN: arn, Region: parts[3], Account: parts[4]}
	switch r.Name = strings.TrimPrefix(r.Name, r.Kind.Traits().ARNPrefix); r.Kind {
	case Kinesis:
		r.Name, _, _ = strings.Cut(r.Name, "/")
	case Lambda:
		r.Name = strings.TrimSuffix(r.Name, ":$LATEST")
	case SNS:
		r.Name, _, _ = strings.Cut(r.Name, ":")
	}
	if t := r.Kind.Traits(); t.Connection != "aws" || !t.allows(r.Name) {
		return Resource{}, false
	}
	return r, true
}

// ARN names a resource of an AWS service, in the partition of its region.
func ARN(service, region, account, resource string) string {
	partition := "aws"
	if strings.HasPrefix(region, "cn-") {
		partition = "aws-cn"
	} else if strings.HasPrefix(region, "us-gov-") {
		partition = "aws-us-gov"
	}
	if service == "s3" {
		region, account = "", ""
	}
	return strings.Join([]string{"arn", partition, service, region, account, resource}, ":")
}
