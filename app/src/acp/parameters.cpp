#include "acp/parameters.hpp"

#include <cctype>

#include <boost/url/parse.hpp>
#include <boost/url/url_view.hpp>

#include <tenter/io/text.hpp>

#include "terminal/line_reader.hpp"

namespace tenter::app {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_servers = 100;

std::map<std::string, std::string> pairs_in(const Field& server, std::string_view key) {
  std::map<std::string, std::string> pairs;
  if (const auto list = server.find(key)) {
    for (const Field& pair : list->items()) pairs[pair.at("name").text()] = pair.at("value").text();
  }
  return pairs;
}

/// A `file:` URI as a path that the tools take, with its line numbers; any other as it is.
std::string place_of(const std::string& uri, const fs::path& workspace) {
  const auto parsed = boost::urls::parse_uri(uri);
  if (!parsed || parsed->scheme() != "file") return uri;
  const ResolvedPath path{workspace, fs::path{parsed->path()}.lexically_normal()};
  const std::string name =
      path.real.is_absolute() && path.inside_workspace() ? path.relative() : path.real;
  return parsed->has_fragment() ? name + '#' + parsed->fragment() : name;
}

bool is_image(const Field& resource) {
  const auto type = resource.find("mimeType");
  return resource.find("blob") && type && type->text().starts_with("image/");
}

std::string text_of(const Field& block, const fs::path& workspace,
                    std::vector<std::string>& images) {
  const std::string type = block.at("type").text();
  if (type == "image") {
    images.push_back(block.at("data").text());
    return {};
  }
  if (type == "text") return block.at("text").text();
  if (type == "resource_link")
    return fmt::format("[{}]", place_of(block.at("uri").text(), workspace));
  if (type != "resource")
    return fmt::format("[The user attached {}, which cannot be shown to you.]", preview(type));

  const Field resource = block.at("resource");
  const std::string place = place_of(resource.at("uri").text(), workspace);
  if (is_image(resource)) {
    images.push_back(resource.at("blob").text());
    return fmt::format("[The user attached the image {}.]", place);
  }
  const auto text = resource.find("text");
  if (!text) return fmt::format("[The user attached {}, which is not text.]", place);
  return fmt::format("\n<attached from={}>\n{}\n</attached>\n",
                     json::serialize(json::value(to_utf8(place))), text->text());
}

}  // namespace

fs::path folder_in(const Field& params) {
  const fs::path folder = params.at("cwd").text();
  if (!folder.is_absolute()) params.at("cwd").reject("give an absolute path");
  return folder;
}

std::vector<McpServerSpec> servers_in(const Field& params) {
  std::vector<McpServerSpec> specs;
  const auto servers = params.find("mcpServers");
  if (!servers) return specs;
  for (const Field& server : servers->items()) {
    McpServerSpec spec{.name = server.at("name").text()};
    const auto type = server.find("type");
    if (!type || type->text() == "stdio") {
      spec.command = server.at("command").text();
      if (const auto args = server.find("args")) spec.args = args->texts();
      spec.env = pairs_in(server, "env");
    } else if (type->text() == "http") {
      spec.url = server.at("url").text();
      spec.headers = pairs_in(server, "headers");
    }
    if (specs.size() == max_servers) servers->reject("there are over 100; remove some");
    specs.push_back(std::move(spec));
  }
  return specs;
}

EditorPrompt prompt_in(const Field& params, const fs::path& workspace) {
  const Field blocks = params.at("prompt");
  std::string prompt;
  std::vector<std::string> images;
  for (const Field& block : blocks.items()) {
    const std::string text = text_of(block, workspace, images);
    // An editor cuts a sentence at each link, and other clients send whole paragraphs.
    const bool is_flush = !prompt.empty() && !text.empty() &&
                          std::isspace(static_cast<unsigned char>(prompt.back())) == 0 &&
                          std::isspace(static_cast<unsigned char>(text.front())) == 0;
    if (is_flush && prompt.back() != ']' && text.front() != '[') prompt += '\n';
    prompt += text;
  }
  if (images.size() > max_images_per_message)
    blocks.reject("it has over 20 images; send fewer at a time");
  if (images.empty() && prompt.find_first_not_of(" \t\r\n") == std::string::npos)
    blocks.reject("it is empty; give the task");
  if (prompt.size() > max_prompt_bytes) blocks.reject("it is over 16 MiB; link to a file instead");
  return {std::move(prompt), std::move(images)};
}

}  // namespace tenter::app
