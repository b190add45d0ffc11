#include <set>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/replace.hpp>

#include "server/routes.hpp"
#include "support/served.hpp"

namespace tenter::test {
namespace {

class Document {
 public:
  explicit Document(const Served& served)
      : root_(json::parse(served.ask("GET /openapi.json").body)) {}

  [[nodiscard]] const json::value& at(std::string_view pointer) const {
    return root_.at_pointer(pointer);
  }

  /// With no references, and with objects that take only the fields that they list.
  [[nodiscard]] json::value closed(json::value value) const {
    if (json::array* array = value.if_array()) {
      for (json::value& item : *array) item = closed(item);
    }
    json::object* object = value.if_object();
    if (!object) return value;
    if (object->contains("$ref")) return closed(at(text_at(*object, "$ref").substr(1)));
    for (auto& member : *object) member.value() = closed(member.value());
    if (object->contains("properties")) (*object)["additionalProperties"] = false;
    return value;
  }

  [[nodiscard]] json::object operation(std::string_view method, std::string_view path) const {
    return closed(at("/paths").at(path).at(boost::to_lower_copy(std::string{method}))).as_object();
  }

 private:
  json::value root_;
};

std::string fit_of(const json::object& value, const json::value& schema) {
  const Tool validator{"answer", "", schema, [](const Invocation&) -> Task<ToolResult> {
                         co_return ToolResult::ok("fits");
                       }};
  return Loop{}.run(validator.call(value)).text;
}

}  // namespace

TEST_CASE("the OpenAPI document has exactly the routes, their roles and their parameters") {
  Served served;
  served.start_scripted("[]");
  const Document document{served};
  std::size_t operations = 0;
  for (const auto& path : document.at("/paths").as_object())
    operations += path.value().as_object().size();
  CHECK(operations == app::routes().size());

  for (const app::Route& route : app::routes()) {
    INFO(route.method << ' ' << route.path);
    json::object operation = document.operation(route.method, route.path);
    json::array roles;
    for (const app::Role role : route.roles) roles.emplace_back(to_string(role));
    CHECK(operation.emplace("x-roles", json::array{}).first->value() == roles);

    std::set<std::string> taken;
    for (const std::string_view name : route.query) {
      const bool is_short_for_list = std::ranges::count(route.query, std::string{name} + "[]") > 0;
      if (name != "*" && !is_short_for_list) taken.emplace(name.substr(0, name.find(".*")));
    }
    std::set<std::string> listed;
    for (const auto& one : operation.emplace("parameters", json::array{}).first->value().as_array())
      if (one.at("in") == "query") listed.insert(text_at(one.as_object(), "name"));
    CHECK(listed == taken);
  }
}

TEST_CASE("the OpenAPI document has the shapes of the answers and of the events") {
  Served served;
  served.start_scripted(script_of({write_call("a.txt"), R"("tool": "ask", "args": {})"}));
  const Document document{served};
  std::set<std::string> unchecked;
  for (const app::Route& route : app::routes()) {
    // The SDKs' own types check the others.
    if (!route.path.starts_with("/anthropic"))
      unchecked.insert(fmt::format("{} {}", route.method, route.path));
  }

  const auto check = [&](const std::string& name, const std::string& id = "",
                         const std::string& body = "") {
    INFO(name);
    unchecked.erase(name);
    const std::size_t space = name.find(' ');
    const json::object operation =
        document.operation(name.substr(0, space), name.substr(space + 1));
    const Answer answer = served.ask(
        boost::replace_all_copy(boost::replace_all_copy(name, "{id}", id), "{path}", "b.txt"),
        body);
    const json::object& content =
        operation.at("responses").at(std::to_string(answer.status)).at("content").as_object();
    if (const json::value* shape = content.if_contains("application/json"))
      CHECK(fit_of(answer.object(), shape->at("schema")) == "fits");
    return answer;
  };

  const Answer created = check("POST /v1/sessions", "", R"({"metadata": {"plan": "gold"}, "agent":
    {"max_steps": 9, "client_tools": [{"name": "ask", "input_schema": {"type": "object"}}]}})");
  const std::string id = text_at(created.object(), "id");
  const auto stream = served.watch(id);
  const auto check_events_until = [&](const char* type) {
    const auto events = stream->events_until(type);
    for (const json::object& event : events)
      CHECK(fit_of(event, document.closed(document.at("/components/schemas/Event"))) == "fits");
    return events.back();
  };
  check("POST /v1/sessions/{id}/messages", id, R"({"text": "Go."})");
  const std::string approval = text_at(check_events_until("approval_requested"), "approval_id");
  check("GET /v1/approvals");
  check("POST /v1/approvals/{id}", approval, R"({"decision": "allow"})");
  check("GET /v1/approvals/{id}", approval);
  const json::object call = check_events_until("tool_result_requested");
  CHECK(check("GET /v1/sessions/{id}", id).object().contains("pending_calls"));
  check("POST /v1/sessions/{id}/tool_results", id,
        json::serialize(json::object{{"call_id", call.at("call_id")}, {"text", "Yes."}}));
  check_events_until("run_finished");
  served.await_status(id, "idle");
  check("PUT /v1/sessions/{id}/files/{path}", id, "text");
  check("PUT /v1/sessions/{id}/archive", id, std::string(1024, '\0'));
  check("GET /console/{id}", "main.js");
  unchecked.erase("GET /v1/sessions/{id}/images/{item}");  // It gives no JSON.
  for (const std::string& name : std::set{unchecked}) {
    if (!name.starts_with("DELETE")) check(name, id);
  }
  check("DELETE /v1/sessions/{id}/files/{path}", id);
  check("DELETE /v1/sessions/{id}", id);
  CHECK(unchecked.empty());
}

}  // namespace tenter::test
