"""Prepares and inspects the moto server at AWS_ENDPOINT_URL.

emulator.py seed                 makes the managers that the stages name
emulator.py allowed-by POLICY    fails unless the policy has the action of each call that the framework has made
emulator.py holds [STAGE=ORIGIN]...  fails unless the account holds these stages, whole, and nothing else
"""

import base64
import json
import os
import pathlib
import re
import sys
import urllib.parse
import urllib.request

import boto3
import cfnlint

FUNCTIONS = [path.stem for path in pathlib.Path("functions").glob("*.ts")]
EVENT_FUNCTIONS = ["admit", "dispatch", "reconcile-cluster", "reconcile-job", "reconcile-queue", "sweep"]
TELLING_CALLS = {"cloudformation:CreateStack", "cloudformation:DeleteStack", "s3:PutObject", "eks:DescribeCluster"}
client = boto3.client


def seed():
    for name, cidr in [("manager", "0.0.0.0/0"), ("fenced", "203.0.113.0/24")]:
        network = {"endpointPublicAccess": True, "publicAccessCidrs": [cidr]}
        client("eks").create_cluster(name=name, version="1.34", roleArn="arn:aws:iam::123456789012:role/eks", resourcesVpcConfig=network)
    kubeconfig = {
        "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1"}}],
        "users": [{"name": "u", "user": {"token": "token"}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
    }
    client("ssm").put_parameter(Name="/berth/manager", Value=json.dumps(kubeconfig), Type="SecureString")


def recording():
    url = f"{os.environ['AWS_ENDPOINT_URL']}/moto-api/recorder/download-recording"
    with urllib.request.urlopen(url) as reply:
        return reply.read().decode()


def action_of(call):
    """The IAM action of a recorded request."""
    headers = {name.lower(): value for name, value in call["headers"].items()}
    service = headers["authorization"].split("/")[3]
    method, url = call["method"], urllib.parse.urlsplit(call["url"])
    if "x-amz-target" in headers:
        return f"{service}:{headers['x-amz-target'].split('.')[-1]}"
    if "x-www-form-urlencoded" in headers.get("content-type", ""):
        body = base64.b64decode(call["body"]).decode() if call["body_encoded"] else call["body"]
        return f"{service}:{urllib.parse.parse_qs(body)['Action'][0]}"
    if service == "apigateway":
        return f"{service}:{method}"
    if service == "s3":
        of_object = {"GET": "GetObject", "HEAD": "GetObject", "PUT": "PutObject"}
        of_bucket = {"HEAD": "ListBucket", "GET list-type": "ListBucket", "POST delete": "DeleteObject"}
        asked = " ".join([method, *(name for name in ["list-type", "delete"] if name in url.query)])
        return "s3:" + (of_object[method] if "/" in url.path.strip("/") else of_bucket[asked])
    model = client(service).meta.service_model
    for name in model.operation_names:
        http = model.operation_model(name).http
        if http["method"] == method and re.fullmatch(re.sub(r"{\w+}", "[^/]+", http["requestUri"].rstrip("/")), url.path.rstrip("/")):
            return f"{service}:{name}"
    sys.exit(f"Not an operation of {service}: {method} {url.path}")


def allowed_by(path):
    # Calls that are recorded at the same time may share a line.
    made, rest = set(), recording()
    while rest := rest.lstrip():
        call, end = json.JSONDecoder().raw_decode(rest)
        if "aws-sdk-js" in call["headers"].get("User-Agent", ""):
            made.add(action_of(call))
        rest = rest[end:]
    policy = pathlib.Path(path).read_text()
    allowed = {action for each in json.loads(policy)["Statement"] for action in each["Action"]}
    same("calls that must be in the record", made & TELLING_CALLS, TELLING_CALLS)
    # The first takes no right. A deploy or removal goes on if the others are denied.
    same("calls that the policy denies", made - allowed - {"sts:GetCallerIdentity", "ecr:DescribeRepositories", "ssm:GetParameter"}, [])

    services = json.loads((pathlib.Path(cfnlint.__file__).parent / "data/AdditionalSpecs/Policies.json").read_text())
    known = {f"{service}:{action}" for service, facts in services.items() for action in facts["Actions"]}
    # CloudFormation's schema for a stage asks for these two, though IAM's reference lacks them.
    known |= {"apigateway:tagresource", "apigateway:untagresource"}
    same("actions that IAM does not know", [each for each in allowed if each.lower() not in known], [])
    print("The policy allows", ", ".join(sorted(made & allowed)))


def same(what, found, wanted):
    if sorted(found) != sorted(wanted):
        sys.exit(f"{what}: found {sorted(found)}, wanted {sorted(wanted)}")


def holds(*stages):
    origins = {f"berth-{stage}": origin for stage, origin in (each.split("=") for each in stages)}
    functions = client("lambda").list_functions()["Functions"]
    same(
        "functions and their origin",
        [(each["FunctionName"], json.loads(each["Environment"]["Variables"]["BERTH_PARAMETERS"])["origin"]) for each in functions],
        [(f"{stack}-{name}", origin) for stack, origin in origins.items() for name in FUNCTIONS],
    )
    same("a role for each function", {each["Role"] for each in functions}, [each["Role"] for each in functions])
    for each in functions:
        variables = each["Environment"]["Variables"]
        wanted = "eks:" in variables["BERTH_PARAMETERS"] and not each["FunctionName"].endswith("deploy-crds")
        same(f"{each['FunctionName']} has the manager's address", ["BERTH_MANAGER_SERVER" in variables], [wanted])
    events = client("events")
    same("buses", [each["Name"] for each in events.list_event_buses()["EventBuses"]], ["default", *origins])
    for stack in origins:
        rules = events.list_rules(EventBusName=stack)["Rules"]
        targets = [each for rule in rules for each in events.list_targets_by_rule(Rule=rule["Name"], EventBusName=stack)["Targets"]]
        same(f"targets on {stack}", [each["Arn"].split(":")[-1] for each in targets if ":lambda:" in each["Arn"]], [f"{stack}-{name}" for name in EVENT_FUNCTIONS])
    counts = {
        "queues": len(client("sqs").list_queues().get("QueueUrls", [])),
        "buckets": len(client("s3").list_buckets()["Buckets"]),
        "runtime roles": sum(each["RoleName"].endswith("-runtime") for each in client("iam").list_roles()["Roles"]),
    }
    same("counts", counts.items(), [(name, len(origins)) for name in counts])
    if not origins:
        same("roles", [each["RoleName"] for each in client("iam").list_roles()["Roles"]], [])


{"seed": seed, "allowed-by": allowed_by, "holds": holds}[sys.argv[1]](*sys.argv[2:])
