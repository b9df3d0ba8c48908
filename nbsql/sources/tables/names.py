"""What people call a table's text and label columns."""

import re
import unicodedata

_TEXT = """
    text texts body message msg content contents document review sentence tweet comment description question query
    utterance post article abstract email sms feedback headline narrative complaint phrase
    texte texto testo tekst nachricht inhalt kommentar mensaje mensagem messaggio comentario commentaire contenu
    metin yorum teks текст сообщение отзыв 文本 内容 评论 テキスト 本文 텍스트 내용
"""
_HEADING = """
    subject title headline summary
    betreff titel objet sujet titre asunto assunto oggetto titulo titolo onderwerp konu тема заголовок
    标题 件名 タイトル 제목
"""
_LABEL = """
    label labels class category sentiment target tag topic intent polarity classification
    kategorie klasse categorie categoria classe clase etiqueta etiquette etichetta rotulo kategori kategoria etiket
    метка класс категория 标签 类别 分类 ラベル カテゴリ 레이블 라벨
"""


def fold(name: str) -> str:
    """A name without what people do not notice: letter case, spaces around it, and how accents are stored."""
    return unicodedata.normalize("NFKC", name).replace("\ufeff", "").strip().casefold()


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:100])
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", fold(spaced)))
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFC", unaccented))


class Role:
    def __init__(self, exact: str, usual: str) -> None:
        self.exact = exact
        self._usual = frozenset(usual.split())

    def is_name(self, cell: str) -> bool:
        return len(cell) < 40 and fold(cell) in self._usual

    def is_suggested_by(self, name: str) -> bool:
        """The last word says what a column holds: `review_text` is text, and `review_id` is not."""
        words = _words(name)
        return 0 < len(words) <= 3 and words[-1] in self._usual


TEXT = Role("text", _TEXT)
LABEL = Role("label", _LABEL)
HEADING = Role("subject", _HEADING)
IDENTIFIER = Role("id", "id uid uuid guid key no nr number index url link path file filename")
PREDICTION_COLUMNS = ("predicted_label", "probability")
"""What `classify --batch --output` adds to a table."""


def is_heading_of(heading: str, text: str) -> bool:
    """`title` and `review_title` go with `review_text`; `product_title` does not."""
    return HEADING.is_suggested_by(heading) and set(_words(heading)[:-1]) <= set(_words(text))


def count_names(cells: list[str], wanted: frozenset[str] = frozenset()) -> int:
    """How many of a row's cells are usual column names, or the folded names that the user asked for."""
    return sum(TEXT.is_name(cell) or LABEL.is_name(cell) or fold(cell[:200]) in wanted for cell in cells)
