"""What is listed as a definition: tests by title, keys by path, components, schemas and headers."""

import json
import textwrap

import pytest
from hypothesis import given
from test_source_chunks import SUFFIXES, TEXTS

from p3fusion.source import definitions_from_chunks, parse_source
from p3fusion.source.keys import MAX_KEY_DEPTH, MAX_KEYS

# For each file, its text and then its definitions: kind, first and last line, symbol.
TESTS = {
    "cart.test.ts": """
        describe("the cart", () => {
          function fill() {}
          // Rounds up.
          it('adds \\'tax\\'', async () => {
            expect(pattern.test("a", f())).toBe(1)
          })
          describe.each([1])(`with %s`, () => {
            test.skip("is empty", function () {})
          })
        })
        ==
        scope 1-10 the cart
        function 2-2 fill
        test 3-6 the cart > adds 'tax'
        scope 7-9 the cart > with %s
        test 8-8 the cart > with %s > is empty
    """,
    "cart_spec.rb": """
        RSpec.describe Cart do
          context "when full" do
            it("pays") { pay }
          end
        end
        class CartTest
          test "adds" do
          end
        end
        ==
        scope 1-5 Cart
        scope 2-4 Cart > when full
        test 3-3 Cart > when full > pays
        type 6-9 CartTest
        test 7-8 adds
    """,
    "cart_test.exs": """
        describe "total/1" do
          test "adds", %{cart: cart} do
          end
        end
        ==
        scope 1-4 total/1
        test 2-3 total/1 > adds
    """,
    "cart.zig": """
        test "adds up" {
        }
        test total {}
        ==
        test 1-2 adds up
        test 3-3 total
    """,
    "cart_test.cc": """
        TEST(Cart, Adds) {
        }
        TEST_F(Cart, Pays) {
        }
        TEST_CASE("is empty", "[cart]")
        {
          SECTION("at first") {
          }
        }
        ==
        test 1-2 Cart > Adds
        test 3-4 Cart > Pays
        test 5-9 is empty
        test 7-8 is empty > at first
    """,
    "CartSpec.kt": """
        class CartSpec : Spec({
          "adds" { }
          describe("cart") {
            it("pays") { }
          }
        })
        ==
        type 1-6 CartSpec
        test 2-2 adds
        scope 3-5 cart
        test 4-4 cart > pays
    """,
    "CartSpec.scala": """
        class CartSpec {
          test("adds") { }
          "A cart" should {
            "pay" in { }
          }
          it should "be empty" in { }
        }
        ==
        type 1-7 CartSpec
        test 2-2 adds
        scope 3-5 A cart
        test 4-4 A cart > pay
        test 6-6 be empty
    """,
    "cart.bats": """
        setup() {
          true
        }
        @test "adds up" {
          echo "}" ${a}
        }
        ==
        function 1-3 setup
        test 4-6 adds up
    """,
    "a.lua": 'it("a", function()\nend)\n==\ntest 1-2 a',
    "a.swift": 'describe("a") {\n it("b") { }\n}\n==\nscope 1-3 a\ntest 2-2 a > b',
    "a.php": "<?php\nit('b', function () {\n});\n==\ntest 2-3 b",
    "a.hs": 's = describe "a" $ do\n it "b" $ c\n==\nfunction 1-2 s\nscope 1-2 a\ntest 2-2 a > b',
}
LANGUAGES = {
    "Cart.vue": """
        <template>
          <p @click="function no() {}">é</p>
          <!-- <script>function no() {}</script> -->
        </template>
        <script setup lang="ts" generic="T extends Map<A, B>">
        // Adds up.
        function total(a: number) {
        }
        </script>
        <script>export default { methods: { pay() {} } }</script>
        <style>p { color: red }</style>
        ==
        function 6-8 total
        function 10-10 pay
    """,
    "Cart.svelte": "<script>\nconst pay = () => {}\n</script>\n{#if a}b{/if}\n==\nfunction 2-2 pay",
    "Cart.astro": """
        ---
        function total() {}
        ---
        <p>function no() {}</p>
        <script>class Menu {}</script>
        ==
        function 2-2 total
        type 5-5 Menu
    """,
    "schema.sql": """
        -- Who buys.
        CREATE TABLE IF NOT EXISTS shop."users" (
          id int REFERENCES other (id)
        );
        create or replace function total(a int) returns int as $body$
        begin
          if a > 1 then raise notice 'x'; end if;
        end;
        $body$ language plpgsql;
        CREATE VIEW `buyers` AS SELECT 1;
        CREATE INDEX by_id ON users (id);
        CREATE TRIGGER stamp BEFORE INSERT ON users FOR EACH ROW EXECUTE FUNCTION total();
        ==
        type 1-4 shop.users
        function 5-9 total
        type 10-10 buyers
        value 11-11 by_id
        function 12-12 stamp
    """,
    "dialects.sql": """
        CREATE PROC [dbo].[Pay] AS
          SELECT CASE WHEN 1 = 1 THEN ';' END
          SELECT 1;
        GO
        DELIMITER $$
        CREATE DEFINER=`a`@`b` PROCEDURE refund()
        BEGIN
          CREATE TEMPORARY TABLE scratch (a int);
          IF 1 THEN SELECT 1; END IF;
        END $$
        DELIMITER ;
        /* CREATE TABLE no (a int); */
        CREATE FUNCTION tax RETURN NUMBER IS
          rate NUMBER;
        BEGIN RETURN 1; END tax;
        INSERT INTO a VALUES (1);
        ==
        function 1-3 dbo.Pay
        function 6-10 refund
        function 12-15 tax
    """,
    "lock.cc": """
        class Lock {
          int count_ GUARDED_BY(mutex_);
          int Read() const LOCKS_EXCLUDED(mutex_) { return 1; }
          void Write()
              LOCKS_REQUIRED(mutex_) {}
        };
        typedef int (WINAPI *Handler)(int);
        ==
        type 1-6 Lock
        function 3-3 Lock.Read
        function 4-5 Lock.Write
        type 7-7 Handler
    """,
    "main.tf": """
        # The site.
        resource "aws_instance" "web" {
          dynamic "disk" {}
        }
        data "aws_ami" "base" {}
        variable "region" {}
        locals {
          port = 80
        }
        ==
        type 1-4 aws_instance.web
        type 5-5 data.aws_ami.base
        type 6-6 variable.region
        scope 7-9 locals
        value 8-8 locals.port
    """,
    "cart.dart": """
        const limit = 3;
        class Cart {
          Cart.empty();
          int get size => 1;
          /// Adds up.
          @override
          int total() {
            const local = 1;
          }
        }
        void main() {
          group('cart', () {
            test('adds', () {});
          });
        }
        ==
        value 1-1 limit
        type 2-10 Cart
        function 3-3 Cart.empty
        function 4-4 Cart.size
        function 5-9 Cart.total
        function 11-15 main
        scope 12-14 cart
        test 13-13 cart > adds
    """,
    "Cart.m": """
        #import "Cart.h"
        typedef NS_ENUM(NSInteger, Size) { Small };
        @interface Cart : NSObject
        @property (nonatomic) NSString *name;
        - (instancetype)init NS_DESIGNATED_INITIALIZER;
        @end
        @implementation Cart (Tax)
        - (int)total:(int)a with:(int)b {
        }
        - (int)total:(int)a {}
        @end
        ==
        type 2-2 Size
        value 2-2 Size.Small
        type 3-6 Cart
        value 4-4 Cart.name
        function 5-5 Cart.init
        type 7-11 Cart
        function 8-9 Cart.total
        function 10-10 Cart.total
    """,
    "cart.proto": """
        // What is bought.
        message Cart {
          enum State { OPEN = 0; } // }
        }
        service Shop
        {
          rpc Pay(Cart)
            returns (Cart);
        }
        ==
        type 1-4 Cart
        type 3-3 Cart.State
        type 5-9 Shop
        function 7-8 Shop.Pay
    """,
    "cart.R": """
        #' Adds up.
        cart.total <- function(a,
                               b = "}") {
          half = function(x) x / 2
        }
        test_that("adds", {
        })
        ==
        function 1-5 cart.total
        function 4-4 cart.total.half
        test 6-7 adds
    """,
    "Cart.java": """
        class Cart {
          void add(int a) {}
          void add(long a) {}
        }
        ==
        type 1-4 Cart
        function 2-2 Cart.add
        function 3-3 Cart.add
    """,
}
KEYS = {
    "ci.yml": """
        jobs:
          # The first.
          "build":
            steps:
        {{- if a }}
              - run: {{ command }}
        # Last.
        on: {push: 1}
        ==
        key 1-6 jobs
        key 2-6 jobs.build
        key 4-6 jobs.build.steps
        key 6-6 jobs.build.steps.run
        key 7-8 on
        key 8-8 on.push
    """,
    "a.toml": """
        [tool."my app".lint]
        a.b = {c = 1}

        # Servers.
        [[server]]
        port = 1
        ==
        key 1-2 tool.my app.lint
        key 2-2 tool.my app.lint.a.b
        key 2-2 tool.my app.lint.a.b.c
        key 4-6 server
        key 6-6 server.port
    """,
    "a.jsonc": '{\n// Why.\n"a": [\n{"b": 1}\n]}\n==\nkey 2-5 a\nkey 4-4 a.b',
}
FILES = TESTS | LANGUAGES | KEYS


@pytest.mark.parametrize("path", FILES)
def test_definitions_have_their_kind_lines_and_symbol(path):
    text, expected = textwrap.dedent(FILES[path]).strip().split("\n==\n")
    parsed = parse_source(path, text)
    listed = [f"{d.kind} {d.start_line}-{d.end_line} {d.symbol}" for d in parsed.definitions]
    assert listed == expected.split("\n")
    assert definitions_from_chunks(parsed.chunks) == parsed.definitions


def test_test_is_named_by_its_title_under_its_group_and_changes_no_chunk():
    text = 'describe("cart", () => {\n  it("adds", () => {\n    function f() {}\n  })\n})\n'
    parsed = parse_source("a.js", text)
    assert [(d.name, d.parent) for d in parsed.definitions] == [
        ("cart", None),
        ("adds", 0),
        ("f", 1),
    ]
    assert [(chunk.symbol, chunk.defines) for chunk in parsed.chunks] == [("f", ("f",))]


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(text=TEXTS)
def test_definitions_of_any_text_lie_within_it_and_after_their_parents(suffix, text):
    for position, each in enumerate(parse_source(f"a.{suffix}", text).definitions):
        assert 1 <= each.start_line <= each.name_line <= each.end_line <= text.count("\n") + 1
        assert each.parent is None or each.parent < position


def test_keys_are_bounded_and_the_outer_ones_are_kept():
    data = {"rows": {f"n{n}": n for n in range(2 * MAX_KEYS)}, "last": 1}
    keys = parse_source("a.json", json.dumps(data, indent=1)).definitions
    assert (len(keys), keys[-1].symbol) == (MAX_KEYS, "last")
    assert len(parse_source("a.json", '{"a":' * 50 + "1" + "}" * 50).definitions) == MAX_KEY_DEPTH


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("#pragma once\nnamespace port\n{\n}\n", "cpp"),
        ("#pragma once\nstruct Harbour : Place {};\n", "cpp"),
        ("#pragma once\nstruct Harbour {\n  int free() { return 1; }\n};\n", "cpp"),
        ("#include <vector>\n", "cpp"),
        ("port::Berth find();\n", "cpp"),
        ("void moor(Ship& ship);\n", "cpp"),
        ('#include <stdio.h>\n/* Like std::map. */\nextern "C" {\nstruct a { int b : 1; };', "c"),
        ("#pragma once\n@interface Cart\n@end\n", "objc"),
    ],
)
def test_header_is_in_the_language_of_its_code(text, language):
    assert parse_source("a.h", text).chunks[0].language == language


def test_matlab_is_not_taken_for_objective_c():
    assert parse_source("a.m", "function y = f(x)\ny = x;\nend\n").chunks[0].language == "text"


@pytest.mark.parametrize(
    "head",
    [
        "class LIB_EXPORT Cart",
        "class API Cart final",
        "class CoreExport Cart : public Base",
        'class LIB_API DEPRECATED("no") Cart',
        "class EXPORT(core)\n    Cart",
        "struct DLLAPI Cart",
        "class Cart final",
    ],
)
def test_class_is_found_behind_any_export_macro(head):
    definitions = parse_source("a.hpp", f"{head} {{\n  int total() {{}}\n}};\n").definitions
    assert [each.symbol for each in definitions] == ["Cart", "Cart.total"]
