#pragma once

#include <string>
#include <string_view>

#include <tenter/llm/model.hpp>

#include "run/run_context.hpp"

namespace tenter {

struct SummaryOrder {
  History steps;
  /// The summary of what came before them.
  std::string earlier;
  std::string_view task;
  std::string instructions;
  /// The most for one request, and for the summary.
  double request_weight = 0;
  double summary_weight = 0;
};

/// Has the model summarise, in as many requests as it takes. They offer no tools and hold the steps
/// as plain text, which every API accepts, whoever wrote them. Throws if no usable summary comes.
Task<std::string> summarise_steps(RunContext& run, Model& model, SummaryOrder order);

}  // namespace tenter
