#include <chrono>

#include "assembly/small_pools.hpp"
#include "server/routes/groups.hpp"
#include "server/services/parameters.hpp"

namespace tenter::app {
namespace {

using namespace std::chrono;

sys_days day_asked(const Call& call, std::string_view name, sys_days otherwise) {
  const std::string text = text_asked(call, name);
  if (text.empty()) return otherwise;
  if (text.size() == 10 && text[4] == '-' && text[7] == '-') {
    const auto part = [&](std::size_t start, std::size_t size) {
      return number_in<int>(std::string_view{text}.substr(start, size), "each part of a day");
    };
    if (const year_month_day date = year{part(0, 4)} / part(5, 2) / part(8, 2); date.ok())
      return date;
  }
  throw std::invalid_argument{fmt::format("{} must be a day, such as 2027-01-31", name)};
}

Task<Response> show_usage(const Call& call) {
  const sys_days first = day_asked(call, "from", {});
  const sys_days last = day_asked(call, "to", sys_days::max());
  const auto rows = co_await call.services.host.usage(call.key->tenant, first, last);
  co_return co_await in_small_pool([&] {
    Usage total;
    json::array data;
    for (const DailyUsage& row : rows) {
      total += row.usage;
      data.emplace_back(to_json(row));
    }
    json::object body = to_json(total);
    if (rows.empty()) body["cost_usd"] = 0;
    body["data"] = std::move(data);
    return json_response(body);
  });
}

Task<Response> list_models(const Call& call) {
  json::array data;
  for (const std::string& name : call.services.agent.model_names())
    data.push_back({{"id", name}, {"is_default", data.empty()}});
  co_return json_response(json::object{{"data", std::move(data)}});
}

}  // namespace

Routes tenant_routes() {
  using enum Role;
  return {
      {"GET", "/v1/usage", {use, approve}, show_usage, {"from", "to"}},
      {"GET", "/v1/models", {use, approve}, list_models},
  };
}

}  // namespace tenter::app
