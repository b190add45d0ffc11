#include "risk/risk_rule.hpp"

namespace tenter::risk {

RiskRules publishing_rules() {
  return {{
      .name = "publish",
      .harm = "publish or withdraw a release, which cannot be taken back",
      .safer_way = "Check it with a dry run or a local package, and let the user release it.",
      .shapes = {"npm|pnpm|yarn|bun publish|unpublish|deprecate",
                 "yarn npm publish",
                 "yarn workspaces foreach ... publish",
                 "lerna|changeset|cli|rush|jsr|deno|vsce|ovsx|wasm-pack|expo|nx publish|unpublish",
                 "nx release publish",
                 "semantic-release|np|release-it !--preview|-d",
                 "twine|maturin|cabal|stack|conan|anaconda|luarocks upload",
                 "uv|poetry|flit|hatch|pdm|rye|maturin|gleam publish",
                 "setup.py ... upload",
                 "cargo publish|yank !-n",
                 "cargo release -x|--execute",
                 "cargo workspaces|ws publish",
                 "gem push|yank",
                 "rake release",
                 "mvn|mvnw ... deploy|deploy:*|release:perform|nexus-staging:release",
                 "gradle|gradlew ... publish|*:publish|*publishPlugins|uploadArchives !-m",
                 "gradle|gradlew ... *publishTo*Central*|*publishToSonatype !-m",
                 "gradle|gradlew ... *publish*Repository|*publishAndRelease* !-m",
                 "sbt ... publish|publishSigned|+publish|+publishSigned|sonatype*Release",
                 "lein deploy",
                 "dotnet nuget push|delete",
                 "nuget|choco|helm|oras push",
                 "mix hex.publish|hex.retire",
                 "rebar3 hex publish",
                 "dart|flutter pub publish !-n",
                 "pod trunk push",
                 "goreleaser release !--snapshot|--skip*",
                 "docker|podman|buildah push",
                 "docker|podman image|manifest|compose push",
                 "docker ... build|bake --push",
                 "gh|glab release create|upload !-d|--draft",
                 "gh repo edit --visibility",
                 "eas submit",
                 "vercel --prod $",
                 "vercel|netlify deploy --prod",
                 "firebase deploy"},
  }};
}

}  // namespace tenter::risk
