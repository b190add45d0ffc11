#include <algorithm>

#include "risk/risk_rule.hpp"

namespace tenter::risk {
namespace {

bool deletes_from_cluster(const Command& command) {
  const Arguments args{command.args,
                       "-n|-l|-o|--namespace|--context|--kubeconfig|--selector|--grace-period"};
  if (!args.fit("delete")) return false;
  // A controller brings a pod back, and a job has run its course.
  return args.has_exactly("--all|-A|--all-namespaces") ||
         !args.fit("delete pod|pods|po|pod/*|pods/*|job|jobs|job/*");
}

bool removes_all_containers(const Command& command, const CallFacts& facts) {
  const Arguments args{command.args};
  if (!args.fit("rm|rmi") && !args.fit("container|image rm")) return false;
  return std::ranges::any_of(facts.upstream(command.args.back().source), [](const Command* source) {
    return has_shape(*source, "docker|podman !-f|--filter");
  });
}

/// Names in a bucket, and what is only looked at, can start with `delete-` too.
bool only_looks(const Command& command, const CallFacts& /*facts*/) {
  return has_shape(command, "aws s3 cp|ls|mv|presign") || has_shape(command, "aws logs tail");
}

bool tears_down(const Command& command, const CallFacts& facts) {
  if (one_of(command.program, "kubectl|oc|k")) return deletes_from_cluster(command);
  if (one_of(command.program, "docker|podman")) return removes_all_containers(command, facts);
  if (!has_shape(command, "gh api")) return false;
  const Arguments args{command.args, "-X|--method"};
  const std::string_view route = args.operand(1);
  return args.value("-X|--method").value_or(Word{}).text == "DELETE" &&
         one_of(route, "repos/*|/repos/*") && std::ranges::count(route.substr(1), '/') == 2;
}

}  // namespace

RiskRules infrastructure_rules() {
  return {{
      .name = "infrastructure",
      .harm = "tear down infrastructure, or delete what it stores",
      .safer_way = "Show the plan or a dry run, and let the user carry it out.",
      .shapes =
          {"terraform|tofu|terragrunt|terraspace destroy",
           "terraform|tofu|terragrunt apply -destroy|--destroy",
           "terragrunt run-all|run destroy",
           "terraform|tofu|terragrunt state|workspace rm|delete",
           "pulumi destroy|down !--preview-only",
           "pulumi stack|state rm|delete",
           "cdk|aws-cdk|cdktf|vagrant destroy",
           "kamal|sst|serverless|sls|sam|amplify|copilot remove|delete",
           "azd down",
           "eb terminate",
           "helm|helmfile|istioctl|flux|skaffold uninstall|delete|del|un|destroy",
           "kubectl|oc drain",
           "kubectl|oc scale --all",
           "kubeadm reset",
           "kind|minikube|k3d|eksctl|kops|argocd|velero|colima|multipass ... delete",
           "nomad job stop -purge",
           "virsh undefine|destroy|vol-delete",
           "docker|podman|nerdctl system prune|reset",
           "docker|podman|nerdctl volume rm|remove|prune",
           "docker|podman|nerdctl image prune -a|--all",
           "docker|podman|nerdctl compose down|rm -v|--volumes",
           "docker-compose|podman-compose down|rm -v|--volumes",
           "docker stack|service|swarm rm|remove|down|leave",
           "aws s3 rm|rb",
           "aws s3 sync --delete",
           "aws ... delete-*|terminate-*|purge-*|batch-delete-*|deregister-*",
           "aws kms schedule-key-deletion",
           "aws-nuke|cloud-nuke",
           "gcloud|az|oci ... delete|delete-batch|purge|terminate|rm",
           "doctl|hcloud|linode-cli|scw|civo|ibmcloud|openstack ... delete|destroy|terminate|rm",
           "pscale|neonctl ... delete",
           "gsutil|s3cmd|mc rm|rb|del",
           "gsutil rsync -d !-n",
           "rclone purge|delete !-n",
           "heroku destroy|*:destroy",
           "fly|flyctl|turso ... destroy",
           "fly|flyctl apps|volumes|postgres delete|rm",
           "vercel|now rm|remove",
           "vercel project|projects|domains rm|remove",
           "netlify sites:delete",
           "firebase hosting:disable|hosting:sites:delete|functions:delete",
           "wrangler|supabase|railway ... delete|down",
           "gh|glab repo|release delete",
           "vault secrets|auth disable",
           "vault kv destroy"},
      .by_command = tears_down,
      .excuses = only_looks,
  }};
}

}  // namespace tenter::risk
