#pragma once

#include <tenter/hooks/builtin/audit_log.hpp>
#include <tenter/hooks/builtin/auto_format.hpp>
#include <tenter/hooks/builtin/protect_paths.hpp>
#include <tenter/hooks/builtin/redact_secrets.hpp>
#include <tenter/hooks/builtin/risk_guard.hpp>
#include <tenter/hooks/external_hooks.hpp>
#include <tenter/hooks/hook_manager.hpp>
#include <tenter/io/text.hpp>
#include <tenter/llm/chat_completions_model.hpp>
#include <tenter/llm/scripted_model.hpp>
#include <tenter/runtime/check_call.hpp>
#include <tenter/runtime/events.hpp>
#include <tenter/runtime/permission_guard.hpp>
#include <tenter/runtime/run_agent.hpp>
#include <tenter/runtime/snapshots.hpp>
#include <tenter/tools/standard_tools.hpp>
