"""Reads the declarations of C headers with libclang, which also gives every size, offset and value."""

import re
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Optional

from clang.cindex import CursorKind, Diagnostic, Index, TranslationUnit, TypeKind

Item = dict[str, Any]
DEFINITIONS = (CursorKind.STRUCT_DECL, CursorKind.UNION_DECL, CursorKind.ENUM_DECL, CursorKind.CLASS_DECL)
ARRAYS = (TypeKind.CONSTANTARRAY, TypeKind.INCOMPLETEARRAY)
# The generator knows these. Other types of the system are spelled as what they stand for.
SYSTEM_TYPES = re.compile(r"size_t|uintptr_t|u?int(8|16|32|64)_t")


def bare(ty: Any) -> Any:
    """Without the keyword `struct` or `enum`."""
    return ty.get_named_type() if ty.kind == TypeKind.ELABORATED else ty


def is_function(ty: Any) -> bool:
    return ty.get_canonical().kind in (TypeKind.FUNCTIONPROTO, TypeKind.FUNCTIONNOPROTO)


def tag(cursor: Any) -> Optional[str]:
    """What follows `struct`, `union` or `enum` in the source, if anything does."""
    tokens = [token.spelling for token in cursor.get_tokens()]
    head = tokens[: tokens.index("{")] if "{" in tokens else tokens
    return cursor.spelling if cursor.spelling in head else None


class Header:
    """Some of a vendor's headers, read together."""

    def __init__(self, folders: list[Path], files: list[str], flags: list[str], names: str) -> None:
        compiler = subprocess.check_output(["cc", "-print-file-name=include"], text=True).strip()
        self.options = ["-xc", "-w", "-ferror-limit=0", f"-isystem{compiler}", *(f"-I{path}" for path in folders)]
        self.folders, self.flags, self.names = tuple(map(str, folders)), flags, re.compile(names)
        self.text = "".join(f"#include <{file}>\n" for file in files)
        unit = self.parse("", flags)
        errors = [str(problem) for problem in unit.diagnostics if problem.severity >= Diagnostic.Error]
        assert not errors, "\n".join(errors[:10])
        self.cursors = list(self.own(unit.cursor))
        # A definition goes by the first name that its typedef gives it, or else by its tag.
        self.typedef_names: dict[str, str] = {}
        for cursor in reversed(self.cursors):
            if cursor.kind == CursorKind.TYPEDEF_DECL:
                target = bare(cursor.underlying_typedef_type).get_declaration()
                if target.kind in DEFINITIONS and target.is_definition() and target.location in cursor.extent:
                    self.typedef_names[target.get_usr()] = cursor.spelling
        self.mentioned: list[str] = []

    def parse(self, more: str, flags: list[str]) -> Any:
        detailed = TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD
        return Index.create().parse("all.c", self.options + flags, [("all.c", self.text + more)], detailed)

    def is_own(self, cursor: Any) -> bool:
        return cursor.location.file is not None and cursor.location.file.name.startswith(self.folders)

    def own(self, parent: Any) -> Iterator[Any]:
        for cursor in filter(self.is_own, parent.get_children()):
            yield from self.own(cursor) if cursor.kind == CursorKind.LINKAGE_SPEC else [cursor]

    def name_of(self, cursor: Any) -> str:
        return self.typedef_names.get(cursor.get_usr(), str(cursor.spelling))

    def spell(self, ty: Any) -> str:
        """A type as C writes it, such as `const void **`. What has no layout here is `void`."""
        constant, ty = "const " if ty.is_const_qualified() else "", bare(ty)
        if ty.kind == TypeKind.POINTER or ty.kind in ARRAYS:
            inner = self.spell(ty.element_type if ty.kind in ARRAYS else ty.get_pointee())
            return inner + ("*" if inner.endswith("*") else " *")
        declared = ty.get_declaration()
        if is_function(ty):
            return "void"
        if declared.kind == CursorKind.NO_DECL_FOUND:
            return constant + re.sub("const |volatile ", "", ty.get_canonical().spelling).replace("_Bool", "bool")
        if SYSTEM_TYPES.fullmatch(declared.spelling):
            return constant + str(declared.spelling)
        if declared.kind == CursorKind.TYPEDEF_DECL and not self.is_own(declared):
            return constant + self.spell(declared.underlying_typedef_type)
        if declared.kind in DEFINITIONS and not (self.is_own(declared) and declared.get_definition()):
            return constant + "void"
        self.mentioned.append(self.name_of(declared))
        return constant + self.mentioned[-1]

    def signature(self, cursor: Any, returns: Any) -> Item:
        listed = [child for child in cursor.get_children() if child.kind == CursorKind.PARM_DECL]
        params = [[it.spelling or f"argument{index}", self.spell(it.type)] for index, it in enumerate(listed)]
        return {"returns": self.spell(returns), "params": params}

    def fields(self, record: Any, start: int = 0) -> Iterator[Item]:
        members = list(record.get_fields())
        if members and all(member.is_bitfield() for member in members):
            yield {"name": "bits", "type": "unsigned int"}
            return
        for member in members:
            ty, offset, length = bare(member.type), start + member.get_field_offsetof() // 8, None
            while ty.kind == TypeKind.CONSTANTARRAY:
                ty, length = bare(ty.element_type), (length or 1) * ty.element_count
            is_named = member.spelling.isidentifier()
            field: Item = {"name": member.spelling, "offset": offset, "length": length} if is_named else {}
            nested = ty.get_declaration()
            if ty.kind == TypeKind.RECORD and nested.location in record.get_declaration().extent:
                inner = list(self.fields(ty, offset))
                field |= {"union": nested.kind == CursorKind.UNION_DECL, "tag": tag(nested), "fields": inner}
            else:
                field["type"] = self.spell(ty if length else member.type)
            yield {key: value for key, value in field.items() if value is not None}

    def definition(self, cursor: Any) -> Item:
        ty, item = cursor.type, {"name": self.name_of(cursor), "tag": tag(cursor)}
        if cursor.kind == CursorKind.ENUM_DECL:
            members = [it for it in cursor.get_children() if it.kind == CursorKind.ENUM_CONSTANT_DECL]
            return {"kind": "enum", **item, "values": [[it.spelling, it.enum_value] for it in members]}
        shape = {"union": cursor.kind == CursorKind.UNION_DECL, "size": ty.get_size(), "align": ty.get_align()}
        if ty.get_align() > max((member.type.get_align() for member in ty.get_fields()), default=1):
            shape["aligned"] = True
        return {"kind": "record", **item, **shape, "fields": list(self.fields(ty))}

    def describe(self, cursor: Any) -> Optional[Item]:
        name = cursor.spelling
        if cursor.kind == CursorKind.FUNCTION_DECL:
            return {"kind": "function", "name": name, **self.signature(cursor, cursor.result_type)}
        if cursor.kind in DEFINITIONS:
            return self.definition(cursor) if cursor.is_definition() else None
        target = cursor.underlying_typedef_type
        if target.kind == TypeKind.POINTER and is_function(target.get_pointee()):
            return {"kind": "callback", "name": name, **self.signature(cursor, target.get_pointee().get_result())}
        if target.kind == TypeKind.POINTER and (pointee := bare(target.get_pointee())).kind == TypeKind.RECORD:
            return {"kind": "handle", "name": name, "tag": pointee.get_declaration().spelling}
        spelled = self.spell(target)
        return {"kind": "alias", "name": name, "type": spelled} if spelled != name else None

    def declarations(self, is_wanted: Callable[[str], bool]) -> Iterator[Item]:
        """The chosen functions and types, and all the types that they mention, in the header's order."""
        by_name: dict[str, list[tuple[int, Any]]] = {}
        for position, cursor in enumerate(self.cursors):
            if cursor.kind in (*DEFINITIONS, CursorKind.TYPEDEF_DECL, CursorKind.FUNCTION_DECL):
                by_name.setdefault(self.name_of(cursor), []).append((position, cursor))
        for name, [(_, first), *_] in by_name.items():
            if is_wanted(name) if first.kind == CursorKind.FUNCTION_DECL else self.names.match(name):
                self.mentioned.append(name)
        found: dict[int, Item] = {}
        while self.mentioned:
            for position, cursor in by_name.pop(self.mentioned.pop(), []):
                if item := self.describe(cursor):
                    found[position] = item
                    break
        return (found[position] for position in sorted(found))

    def macros(self, flags: list[str]) -> dict[str, str]:
        defined = [it for it in self.own(self.parse("", flags).cursor) if it.kind == CursorKind.MACRO_DEFINITION]
        texts = {it.spelling: "".join(token.spelling for token in list(it.get_tokens())[1:]) for it in defined}
        return {name: text for name, text in texts.items() if self.names.match(name) and text}

    def constants(self, macros: dict[str, str], flags: list[str]) -> Iterator[Item]:
        """The macros that the compiler can turn into whole numbers."""
        names = [name for name, text in macros.items() if not re.search(r'[".;{}]', text)]
        lines = [f"enum : long long {{ of_{it} = __builtin_constant_p(1) ? (long long)({it}) : 0 }};" for it in names]
        unit = self.parse("\n".join(lines), flags)
        failed = {problem.location.line for problem in unit.diagnostics if problem.severity >= Diagnostic.Error}
        for cursor in unit.cursor.get_children():
            if cursor.kind == CursorKind.ENUM_DECL and cursor.location.file.name == "all.c":
                for member in cursor.get_children() if cursor.location.line not in failed else []:
                    name = member.spelling.removeprefix("of_")
                    cast = re.fullmatch(r"\(\((\w+)(\*?)\)\(?[-\w]+\)?\)", macros[name])
                    typed = {"type": " ".join(cast.groups()).strip()} if cast else {}
                    yield {"kind": "constant", "name": name, "value": member.enum_value, **typed}

    def items(self, is_wanted: Callable[[str], bool]) -> list[Item]:
        """`is_wanted` chooses the functions."""
        declared = list(self.declarations(is_wanted))
        # The flag that shows every version of a function also hides the macros that choose one.
        flags = [flag for flag in self.flags if not flag.endswith("_INTERNAL")]
        macros, functions = self.macros(flags), {item["name"] for item in declared if item["kind"] == "function"}
        targets = {name: re.sub(r"\w+\((\w+)\)", r"\1", text) for name, text in macros.items()}
        renames = [{"kind": "rename", "name": name, "symbol": it} for name, it in targets.items() if it in functions]
        return [*declared, *self.constants(macros, flags), *renames]
