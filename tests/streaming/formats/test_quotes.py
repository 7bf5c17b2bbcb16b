"""Only an author's own words are read, and all of them."""

import base64
import io
from random import Random

import pytest
from support.fuzzing import ROUNDS, capped, mutate_bytes

from streams import read
from streams.errors import InputError
from streams.formats.cleanup import replies
from streams.formats.mail import Mailbox

HEAD = "From ada@example.org Tue Apr  2 09:00:00 2024\nFrom: ada@example.org\n"
KAI = "Kai Berg <kai@example.org>"


def mail(body, kind="plain", headers=""):
    source = f"{HEAD}{headers}Content-Type: text/{kind}\n\n{body}\n"
    (post,) = read(io.BytesIO(source.encode()), format="mbox")
    return post.text


def forum(**body):
    (post,) = read([{"id": 1, "username": "ada", "topic_id": 2, **body}])
    return post.text


INTRODUCTIONS = [
    f"On Mon, 1 Apr 2024 at 08:15, {KAI} wrote:",
    f"On Mon, 1 Apr 2024 at 08:15, {KAI}\nwrote:",
    "On Mon, Apr 1, 2024 at 8:15 AM Kai Berg <\nkai@example.org> wrote:",
    "On Monday 1 April 2024, Kai Berg of the rowing club\n<kai@example.org>\nwrote:",
    "On 4/1/24 8:15 AM, Kai Berg wrote:",
    "Am Mo., 1. Apr. 2024 um 08:15 Uhr schrieb Kai Berg <\nkai@example.org>:",
    f"Le lun. 1 avr. 2024 à 08:15, {KAI} a\nécrit\xa0:",
    "El lun, 1 abr 2024 a las 8:15, Kai Berg (<kai@example.org>) escribió:",
    f"пн, 1 апр. 2024 г. в 08:15, {KAI}:",
    f"2024年4月1日(月) 8:15 {KAI}:",
    f"{KAI} 于2024年4月1日周一 08:15写道：",
    "Pada 01/04/2024 08.15, Kai Berg menulis:",
    f"* {KAI} [2024-04-01 08:15]:",
    f"{KAI} writes:",
    "Kai van Berg wrote:",
    "On Monday, Kai Berg\nwrote:",
    "Begin forwarded message:",
    "-----Original Message-----",
]


@pytest.mark.parametrize("introduction", INTRODUCTIONS)
@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_a_quote_goes_with_its_introduction(introduction, gap):
    body = f"Hello Kai{gap}{introduction}{gap}> Oars?\n>> Boats?\n\nTwo.\n\n> When?\nAt dawn."
    assert mail(body) == "Hello Kai\n\nTwo.\n\nAt dawn."


HISTORIES = [
    "-----Original Message-----",
    "-----Ursprüngliche Nachricht-----\nVon: Kai Berg\nGesendet: Montag",
    "----- Algne kiri -----\nSaatja: Kai <kai@example.org>\nAeg: 1.04.2024",
    "________________________________\nFrom: Kai Berg\nSent: Monday",
    "From: Kai Berg\nSent: Monday, April 1, 2024 8:15 AM\nTo: Ada; Lev;\nMo; Ur\nSubject: Oars",
    f"*From:* {KAI}\n*Date:* 1 April 2024\n*To:* Ada",
    "De\xa0: Kai Berg\nEnvoyé\xa0: lundi 1 avril 2024 08:15\nÀ\xa0: Ada\nObjet\xa0: Rames",
    f"Saatja: {KAI}\nSaadetud: 1. aprill 2024 08:15\nAdressaat: Ada",
    f"---------- Forwarded message ---------\nFrom: {KAI}",
    f"Begin forwarded message:\n\nFrom: {KAI}\nSubject: Oars",
    f" On Monday, April 1, 2024 at 08:15:00 AM GMT, {KAI} wrote:  ",
]


@pytest.mark.parametrize("header", HISTORIES)
def test_an_earlier_mail_without_quote_marks_ends_the_text(header):
    assert mail(f"Note: two oars\n\n{header}\n\nMy knee hurts.\n> Row?\nNo.") == "Note: two oars"


@pytest.mark.parametrize(
    "body",
    [
        "This is what the coach wrote:\nrow harder.",
        "On 1 April 2024 I wrote:\n\nrow harder.",
        "Run\n  sort oars > list\nif a > b.",
        "On 2024-04-01 at 08:15 the timer wrote:\nlap 3",
        f"Lunch with {KAI} on 1 April 2024 at 12:15:\nsoup",
        "Try:\n>>> 1 + 1\n2",
        "```\n> prompt\n```\nThat is all.",
        "From: Oslo\nTo: Bergen\nDate: 1 April 2024 08:15\n\nBring oars.",
        "----- Regatta -----\nWhen: 1 April 2024 08:15\nWhere: the lake\nAsk: kai@example.org",
        f"commit 1\nAuthor: {KAI}\nDate: Mon Apr 1 2024\n\nIt broke here.",
        "It said -----Original Message----- at the top.",
        "The original message:\nlost, sadly.",
        "A hard\nbreak.",
    ],
)
def test_a_mail_that_only_looks_like_a_reply_stays_whole(body):
    assert mail(body) == body


PLAIN = [
    ("I do not believe what you wrote:\n> Oars?", "I do not believe what you wrote:"),
    ("The 2023 rules say this:\n> Two oars.", "The 2023 rules say this:"),
    ("We row on 3 May 2024.\nKai wrote:\n> When?", "We row on 3 May 2024."),
    (f"We row on 3 May 2024\n{INTRODUCTIONS[0]}\n> When?", "We row on 3 May 2024"),
    (f"{INTRODUCTIONS[0]}\nHello.\n> Oars?\nTwo.", "Hello.\nTwo."),
    ("Look.\n--- Forwarded message from Kai ---\nOars?\n--- End forwarded message ---\nOdd.", "Look.\nOdd."),
    ("Row.\n>From the pier.\n>From the bay.", "Row.\nFrom the pier.\nFrom the bay."),
    ("Row.\n\n>From the pier?\n>Or not?", "Row."),
    ("Row.\n\n> Where?\n>From the pier?", "Row."),
    ("Kai wrote:\n > Oars?\nTwo.", "Two."),
    ("Row.\n--\nRest.\n--   \nAda", "Row.\n--\nRest."),
    ("Row.\n\n>>From the pier?", "Row."),
    ("Kai wrote:\n>From the pier?\n\nYes.", "Yes."),
    (f"{INTRODUCTIONS[0]}\n>>> Oars?\nTwo.", "Two."),
]


@pytest.mark.parametrize(("body", "own"), PLAIN)
def test_plain_mail(body, own):
    assert mail(body) == own


def test_an_encoded_body_has_no_mbox_escapes():
    body = base64.b64encode(b">From the pier?\n\nYes.").decode()
    assert mail(body, headers="Content-Transfer-Encoding: base64\n") == "Yes."


@pytest.mark.parametrize(
    ("options", "body", "own"),
    [
        ("", "We row \nat dawn \n>From here.\nNew line.", "We row at dawn From here.\nNew line."),
        ("; DelSp=Yes", "Boat \nhouse  \nkeys", "Boathouse keys"),
        ("", "Mine \n> yours \n> too\n > 3 knots", "Mine\n> 3 knots"),
        ("", "Bye \n-- \nAda", "Bye"),
    ],
)
def test_flowed_text_is_unwrapped(options, body, own):
    assert mail(body, f'plain; format="Flowed"{options}') == own


HTML = [
    "<head><title>Form</title><xml>96</xml></head><p>One</p>Two",
    "<head><meta charset=utf-8><body>One<br>Two",
    "One<blockquote>a<blockquote>b</blockquote>c</blockquote>Two",
    "One<br>Two<BLOCKQUOTE>never closed",
    "One<div>On 1 Apr 2024, at 08:15, Kai wrote:</div><blockquote type=cite>a</blockquote>Two",
    'One<div class="gmail_quote x"><div>Kai:</div><blockquote class="gmail_quote">a</blockquote>'
    "<div>Two</div><blockquote>b</blockquote></div>",
    "One<div class=gmail_quote><div><div class=gmail_quote><blockquote>a</blockquote></div>b</div></div>Two",
    'One<br>Two<div id="appendonsend"></div><hr><p>a</p>',
    "One<br>Two<hr><div id='x_divRplyFwdMsg'>Kai</div><p>a</p>",
    "<p>One</p><p>Two</p><div><p><b>From:</b> Kai<br><b>Sent:</b> Monday<br><b>To:</b> Ada</p></div><p>a</p>",
    'One<div class="ydp0a1b2c3dyahoo_quoted"><div>Kai</div><div>a</div></div>Two',
    '<div class="moz-cite-prefix">One<br>Kai\nkirjutas:<br></div><blockquote>a</blockquote>Two',
    'One<div class="moz-forward-container"><p>a</p></div>Two<pre class="moz-signature">Ada</pre>',
    "<pre>One\nKai wrote:\n&gt; a\nTwo</pre>",
    "One<br>&gt; a<br>Two",
]


@pytest.mark.parametrize("body", HTML)
def test_html_mail(body):
    assert mail(body, "html") == "One\nTwo"


def test_html_is_laid_out_as_in_a_browser():
    body = "We\n  <i> row</i>ed<table><tr><th>a<td>b</td><td>c<tr><td>d</table><pre>&gt; ls\n  oars</pre>"
    assert mail(body, "html") == "We rowed\na b c\nd\n> ls\n  oars"


RAW = [
    'One\n[quote="kai, post:3, topic:2"]\na\n[/quote]\nTwo',
    "One\r\n[QUOTE]\r\n[quote=lev]\r\na\r\n[/quote]\r\nb\r\n[/QUOTE]\r\n\r\nTwo",
    "[quote]a[/quote]One [quote=kai]b[/quote] Two",
    "One\n\nTwo\n[quote=kai]\n[quote]\na\n[/quote]\nnever closed",
    "One\n[quote]\n```\na\n[/quote]\nTwo",
    "One\n> a\nand so on\n >> b\n\nTwo",
    "One\n- > a\n>\nTwo",
    "One\n<blockquote>a</blockquote>\nTwo",
]


@pytest.mark.parametrize("raw", RAW)
def test_quotes_in_a_forums_markdown(raw):
    assert forum(raw=raw) == "One\n\nTwo"


@pytest.mark.parametrize(
    "raw",
    [
        "Put [quote] before it and [/quote] after it.",
        "Type `[quote=kai]a[/quote]` there.",
        "```sh\n> ls\n[quote]\n```\n~~~\n> ls\n~~~\n[code]\n> ls\n[/code]",
        "So:\n\n    > ls\n    [quote]a[/quote]\n\nas 2 > 1",
    ],
)
def test_markdown_that_only_mentions_quotes_stays_whole(raw):
    assert forum(raw=raw) == raw


def test_quotes_and_previews_in_a_forums_html():
    cooked = (
        '<aside class="quote no-group"><div class="title">kai:</div><blockquote><aside class="quote">a'
        '</aside>b</blockquote></aside><p>One <a class="inline-onebox">Title</a> more</p>'
        '<aside class="onebox x"><h3>c</h3></aside><blockquote>d</blockquote><pre><code>&gt; ls</code></pre>'
    )
    assert forum(cooked=cooked) == "One more\n> ls"
    assert forum(raw="> a", cooked="<blockquote>a</blockquote>") == ""


@pytest.mark.parametrize(
    "unit",
    [
        *("[quote]", "[quote=", "a[quote=b]", "\n[quote ", "[/quote]", "`", "`a", "\n```", "~", "[code]\n"),
        *("> a\n", ">From a\n", ">From a\n\n", "a \n", "\n", " ", "-", "--\n", "a: b\n", "1 ", "<a@", "a:\n"),
        *("<blockquote>", "<blockquote ", "<pre>a", "</div>", "<title", "<head>", "a=", " a", "x_", "<b>a"),
    ],
)
def test_one_thing_repeated_does_not_stall(unit):
    text = unit * (60_000 * min(ROUNDS, 5) // len(unit))
    with capped():
        assert forum(raw=f"Mine\n\n{text}").startswith("Mine")
        for body in text, f"<p {text}>", f'<p class="{text}">':
            assert mail(f"Mine<br>{body}", "html").startswith("Mine")
        assert mail(f"Mine\n\n{text}", "plain; format=flowed").startswith("Mine")


def test_a_damaged_reply_is_read_or_refused():
    draw = Random(0)
    samples = [
        ("plain; format=flowed; delsp=yes", body) for body in [*HISTORIES, *INTRODUCTIONS, *dict(PLAIN)]
    ]
    samples += [("html; charset=utf-8", body) for body in HTML]
    insertions = [
        b"\n",
        b"\n>",
        b":",
        b"*=",
        b"'",
        b"\0",
        b"\xff",
        b"<head>",
        b"</head>",
        b"&#" + b"1" * 5000,
    ]
    refusals = 0
    for _ in range(500 * ROUNDS):
        kind, body = draw.choice(samples)
        data = mutate_bytes(
            f"Date: 2 Apr 2024 09:00\nContent-Type: text/{kind}\n\n{body}".encode(), draw, insertions
        )
        try:
            Mailbox().event(HEAD + data.decode(errors="surrogateescape"))
        except InputError:
            refusals += 1
    assert refusals < 100 * ROUNDS


def test_a_fault_of_our_own_is_not_blamed_on_the_mail(monkeypatch):
    monkeypatch.setattr(replies, "own_plain", None)
    with pytest.raises(TypeError):
        Mailbox().event(f"{HEAD}\nHello")
