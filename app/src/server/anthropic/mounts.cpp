#include "server/anthropic/mounts.hpp"

#include <tenter/io/random.hpp>
#include <tenter/io/text.hpp>

#include "server/anthropic/collection.hpp"
#include "server/files/paths.hpp"
#include "server/files/stored_files.hpp"
#include "text/json_text.hpp"

namespace tenter::app::anthropic {
namespace {

constexpr std::size_t max_resources = 100;
constexpr std::size_t max_path_characters = 1024;

}  // namespace

std::string note_on_paths(const std::filesystem::path& workspace, const json::array& resources) {
  std::string note = fmt::format(
      "You work on Linux in {}, and paths are relative to that folder. Where a path starts with "
      "/workspace/ or /mnt/session/, leave that part out. Save files for the user in outputs/.",
      printable_line(workspace.native()));
  if (!resources.empty()) note += " The user has given you these files:";
  for (const json::value& resource : resources) note += "\n- " + printable_line(place_of(resource));
  return note;
}

Task<json::object> resource_of(const Call& call, Field given) {
  type_of(given, {"file"}, "upload the files, and mount those");
  given.allow_only({"type", "file_id", "mount_path"});
  const std::string file_id = given.at("file_id").text();
  json::object resource{{"id", "sesrsc_" + random_id(24)},
                        {"type", "file"},
                        {"file_id", file_id},
                        {"mount_path", "/mnt/session/uploads/" + file_id}};
  if (const auto path = given.find("mount_path")) {
    resource["mount_path"] = text_of(*path, max_path_characters);
    if (path->checked([&] { return place_of(resource); }).empty() || path->text().ends_with('/'))
      path->reject("this is a folder; add the file's name");
  }
  const Collection files{call, "file"};
  co_await files.get(file_id);
  co_return resource;
}

void add_resource(json::array& resources, json::object resource) {
  if (resources.size() == max_resources)
    throw std::invalid_argument{"a session has at most 100 resources; pack the files into fewer"};
  const std::string place = place_of(resource);
  if (std::ranges::count(resources, place, place_of) > 0) {
    throw std::invalid_argument{fmt::format(
        "another resource is mounted at {}; choose another mount_path", preview(place))};
  }
  resources.emplace_back(std::move(resource));
}

std::string place_of(const json::value& resource) {
  const std::string_view path = string_in(resource.as_object(), "mount_path");
  for (const std::string_view root : {"/workspace/", "/mnt/session/", "/"}) {
    if (path.starts_with(root)) return plain_path(path.substr(root.size()));
  }
  return plain_path(path);
}

Task<> mount(const Call& call, std::filesystem::path workspace, json::object& resource) {
  const std::string file_id{string_in(resource, "file_id")};
  co_await copy_stored_file(call, file_id, std::move(workspace), place_of(resource));
  const std::string now = timestamp_now();
  resource.insert({{"created_at", now}, {"updated_at", now}});
}

}  // namespace tenter::app::anthropic
