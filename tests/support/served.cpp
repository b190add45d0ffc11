#include "support/served.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <thread>

namespace tenter::test {

std::vector<json::object> Answer::data() const {
  std::vector<json::object> items;
  const json::object list = object();
  for (const json::value& item : list.at("data").as_array()) items.push_back(item.as_object());
  return items;
}

Client::Client(int port) : socket_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)} {
  const sockaddr_in address{
      AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}};
  REQUIRE(::connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
}

Client::~Client() {
  ::close(socket_);
}

void Client::send(std::string_view bytes) const {
  ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

Answer Client::answer() {
  Answer answer{.head = take("\r\n\r\n")};
  if (answer.head.empty()) return answer;
  answer.status = std::stoi(answer.head.substr(9, 3));
  if (const auto length = answer.head.find("Content-Length: "); length != std::string::npos)
    answer.body = take(std::stoul(answer.head.substr(length + 16)));
  return answer;
}

std::string Client::chunk() {
  const std::string size = take("\r\n");
  std::string bytes = take(size.empty() ? 0 : std::stoul(size, nullptr, 16));
  take("\r\n");
  return bytes;
}

std::vector<json::object> Client::events_until(std::string_view type) {
  std::vector<json::object> events;
  while (events.empty() || text_at(events.back(), "type") != type) {
    if (events_.empty()) events_ = chunk();
    REQUIRE(!events_.empty());
    const std::string block = events_.substr(0, events_.find("\n\n") + 2);
    events_.erase(0, block.size());
    if (block.starts_with(':')) continue;
    json::object event = json::parse(block.substr(block.find("data: ") + 6)).as_object();
    if (event.at("type") == "text_delta") streamed_text += text_at(event, "text");
    if (!block.starts_with("id: ")) continue;
    REQUIRE(std::stoll(block.substr(4)) == event.at("id").as_int64());
    events.push_back(std::move(event));
  }
  return events;
}

std::string Client::take(std::string_view end) {
  while (unread_.find(end) == std::string::npos) {
    if (!read_more()) return "";
  }
  return take(unread_.find(end) + end.size());
}

std::string Client::take(std::size_t bytes) {
  while (unread_.size() < bytes) {
    if (!read_more()) return "";
  }
  std::string taken = unread_.substr(0, bytes);
  unread_.erase(0, bytes);
  return taken;
}

bool Client::read_more() {
  std::array<char, 65'536> buffer;
  const auto count = ::read(socket_, buffer.data(), buffer.size());
  if (count > 0) unread_.append(buffer.data(), count);
  return count > 0;
}

Served::Served()
    : flags{"--listen",       "127.0.0.1:0", "--workspace-root",
            workspace.root(), "--settings",  home / "settings.json"} {
  options.environment.push_back("TENTER_TOKEN=" + key);
  home.write("settings.json", R"({"sandbox": {"mode": "off"}})");
}

void Served::start(const Strings& more_flags) {
  flags.insert(flags.end(), more_flags.begin(), more_flags.end());
  Strings command = launcher;
  command.insert(command.end(), {TENTER_PROGRAM, "serve"});
  command.insert(command.end(), flags.begin(), flags.end());
  const std::string line = program.emplace(command, options).first_line();
  port = std::stoi(line.substr(line.rfind(':') + 1));
  if (const auto at = line.find("the key "); at != std::string::npos)
    key = line.substr(at + 8, line.size() - at - 9);
}

void Served::start_scripted(const std::string& script, Strings more_flags) {
  home.write("script.json", script);
  more_flags.insert(more_flags.end(), {"--model", "script:" + (home / "script.json").string()});
  start(more_flags);
}

void Served::start_with(const TestServer& model, Strings more_flags) {
  more_flags.insert(more_flags.end(), {"--model", "openai:m", "--base-url", model.url()});
  start(more_flags);
}

std::string Served::add_key(const std::string& tenant, const std::string& name,
                            const std::string& roles) {
  if (!home.contains("keys.json")) flags.insert(flags.end(), {"--keys", home / "keys.json"});
  const Finished made = Program{
      {TENTER_PROGRAM, "keys", "create", "--keys", home / "keys.json", "--tenant", tenant, "--name",
       name, "--role",
       roles}}.finish();
  REQUIRE(made.code == 0);
  return made.out.substr(0, made.out.size() - 1);
}

std::string Served::request_text(const std::string& line, const std::string& body,
                                 const std::string& headers) const {
  return fmt::format("{} HTTP/1.1\r\n{}{}{}Content-Length: {}\r\n\r\n{}", line,
                     headers.starts_with("Host:") ? "" : "Host: localhost\r\n",
                     key.empty() ? "" : "Authorization: Bearer " + key + "\r\n",
                     headers.empty() ? "" : headers + "\r\n", body.size(), body);
}

Answer Served::ask(const std::string& line, const std::string& body,
                   const std::string& headers) const {
  Client client{port};
  client.send(request_text(line, body, headers));
  return client.answer();
}

std::string Served::create(const std::string& folder) const {
  const Answer answer =
      ask("POST /v1/sessions", json::serialize(json::object{{"workspace", folder}}));
  REQUIRE(answer.status == 201);
  return text_at(answer.object(), "id");
}

Answer Served::send(const std::string& id, const std::string& text,
                    const std::string& if_busy) const {
  return ask("POST /v1/sessions/" + id + "/messages",
             json::serialize(json::object{{"text", text}, {"if_busy", if_busy}}));
}

std::unique_ptr<Client> Served::watch(const std::string& id, const std::string& headers) const {
  auto client = std::make_unique<Client>(port);
  client->send(request_text("GET /v1/sessions/" + id + "/events", "", headers));
  REQUIRE(client->answer().status == 200);
  return client;
}

std::vector<json::object> Served::run(const std::string& folder) const {
  const std::string id = create(folder);
  REQUIRE(send(id).status == 202);
  return watch(id)->events_until("run_finished");
}

json::object Served::await_status(const std::string& id, std::string_view status) const {
  for (;; std::this_thread::sleep_for(5ms)) {
    json::object session = ask("GET /v1/sessions/" + id).object();
    if (text_at(session, "status") == status) return session;
  }
}

std::vector<json::object> of_type(std::vector<json::object> events, std::string_view type) {
  std::erase_if(events, [&](const json::object& event) { return text_at(event, "type") != type; });
  return events;
}

}  // namespace tenter::test
