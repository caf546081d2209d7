#include "controllers/process/environment.h"

namespace keelson::process {
namespace {

// Linux passes no longer argument or variable to a program.
constexpr size_t max_string_bytes = 128 * 1024 - 1;
constexpr size_t max_environment_bytes = size_t{2} << 20;

}  // namespace

void Environment::set(const std::string& name, std::string value) {
  variables_[name] = {std::move(value)};
}

Possible<> Environment::set_checked(const std::string& name, Value value) {
  if (value.text.find('\0') != std::string::npos ||
      name.size() + 1 + value.text.size() > max_string_bytes) {
    return obstacle("InvalidVariable", "{} holds a NUL byte or is over 128 KiB; pass it as a file",
                    name);
  }
  bytes_ += name.size() + value.text.size();
  if (bytes_ > max_environment_bytes) {
    return obstacle("InvalidVariable", "its variables hold more than 2 MiB together");
  }
  variables_[name] = std::move(value);
  return {};
}

Possible<> Environment::add(const std::vector<VariableSource>& sources, const References& from) {
  for (const VariableSource& source : sources) {
    const bool secret = source.secret.has_value();
    KEELSON_LET(data, secret ? from.all(Origin::secret, *source.secret)
                             : from.all(Origin::config_map, source.config_map.value()));
    for (auto& [key, value] : data) {
      KEELSON_TRY(set_checked(source.prefix + key, {std::move(value), secret}));
    }
  }
  return {};
}

Possible<> Environment::add(const std::vector<Variable>& variables, const References& from) {
  for (const Variable& variable : variables) {
    if (!variable.value_from) {
      KEELSON_LET(value, substitute(variable.value));
      KEELSON_TRY(set_checked(variable.name, std::move(value)));
      continue;
    }
    const ValueSource& source = *variable.value_from;
    const bool secret = source.secret_key.has_value();
    KEELSON_LET(text, secret ? from.one(Origin::secret, *source.secret_key)
                             : from.one(Origin::config_map, source.config_map_key.value()));
    if (text) KEELSON_TRY(set_checked(variable.name, {std::move(*text), secret}));
  }
  return {};
}

Possible<Environment::Value> Environment::substitute(std::string_view text) const {
  Value result;
  // Checked as it grows, since each variable may repeat the one before it many times.
  while (!text.empty() && result.text.size() <= max_string_bytes) {
    const size_t open = text.find("$(");
    const size_t close = open == std::string_view::npos ? open : text.find_first_of("$)", open + 2);
    const bool closed = close != std::string_view::npos && text[close] == ')';
    const auto found =
        closed ? variables_.find(text.substr(open + 2, close - open - 2)) : variables_.end();
    const size_t taken = closed ? close + 1 : std::min(close, text.size());
    if (found == variables_.end()) {
      result.text += text.substr(0, taken);
    } else if (const std::string_view before = text.substr(0, open); before.ends_with('$')) {
      result.text.append(before).append(text.substr(open + 1, close - open));
    } else {
      result.text.append(before).append(found->second.text);
      result.secret = result.secret || found->second.secret;
    }
    text.remove_prefix(taken);
  }
  if (result.text.size() > max_string_bytes || result.text.find('\0') != std::string::npos) {
    return obstacle("InvalidSpec", "an argument or variable holds a NUL byte or is over 128 KiB");
  }
  return result;
}

Possible<std::string> Environment::expand(std::string_view text) const {
  KEELSON_LET(value, substitute(text));
  return std::move(value.text);
}

Possible<std::string> Environment::expand_public(std::string_view text) const {
  KEELSON_LET(value, substitute(text));
  if (value.secret) {
    return obstacle("InvalidSpec", "\"{}\" would put a Secret's value in a path", text);
  }
  return std::move(value.text);
}

std::vector<std::string> Environment::entries() const {
  std::vector<std::string> entries;
  entries.reserve(variables_.size());
  for (const auto& [name, value] : variables_) entries.push_back(name + "=" + value.text);
  return entries;
}

}  // namespace keelson::process
