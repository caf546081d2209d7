// controllers/process/environment.h: a program's variables, and $(NAME) in its spec. Pure.
#pragma once
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "controllers/process/references.h"

namespace keelson::process {

class Environment {
 public:
  void set(const std::string& name, std::string value);
  // Each adds its variables in order, and a later one replaces an earlier one of the same name.
  [[nodiscard]] Possible<> add(const std::vector<VariableSource>& sources, const References& from);
  [[nodiscard]] Possible<> add(const std::vector<Variable>& variables, const References& from);

  // Replaces $(NAME) with the variable, and $$(NAME) with $(NAME). If there is no such variable
  // the text stays as it is, so a shell script keeps its $(date) and its $$.
  [[nodiscard]] Possible<std::string> expand(std::string_view text) const;
  // The same for text that may be shown in a status, which a Secret's value must never reach.
  [[nodiscard]] Possible<std::string> expand_public(std::string_view text) const;

  [[nodiscard]] std::vector<std::string> entries() const;  // NAME=value

 private:
  struct Value {
    std::string text;
    bool secret = false;
  };
  [[nodiscard]] Possible<Value> substitute(std::string_view text) const;
  [[nodiscard]] Possible<> set_checked(const std::string& name, Value value);

  std::map<std::string, Value, std::less<>> variables_;
  size_t bytes_ = 0;
};

}  // namespace keelson::process
