#include "api/schema/path.h"

#include "api/schema/cause.h"

namespace keelson::schema {

std::string Path::text() const {
  // A huge key is cut, or it would be repeated whole in every cause below it.
  constexpr std::size_t max_shown_bytes = 1024;
  std::string text = parent_ != nullptr ? parent_->text() : "";
  const std::string name = shorten(name_, max_shown_bytes);
  if (step_ == Step::field) return text.empty() ? name : text.append(".").append(name);
  return text.append("[").append(step_ == Step::key ? name : std::to_string(index_)).append("]");
}

std::string Path::cause_field() const {
  std::string field = text();
  return field.empty() ? std::string(no_field) : field;
}

}  // namespace keelson::schema
