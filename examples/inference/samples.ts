/** What the detector learns from. The sentences are model-written and model-labelled. */
export const SAMPLES = {
  English: [
    "The weather is nice today and we are going to the park",
    "Where can I find the best bread in this town",
    "She would like to read another book before the evening",
    "There is nothing in the house that they have not already seen",
    "Please tell me what time the first boat leaves",
  ],
  German: [
    "Das Wetter ist heute schön und wir gehen in den Park",
    "Wo finde ich das beste Brot in dieser Stadt",
    "Sie möchte vor dem Abend noch ein Buch lesen",
    "Es gibt nichts in der Wohnung, was sie nicht schon gesehen haben",
    "Bitte sagen Sie mir, wann das nächste Schiff fährt",
  ],
  French: [
    "Il fait beau aujourd'hui et nous allons au parc",
    "Où puis-je trouver le meilleur pain de cette ville",
    "Elle voudrait lire encore un livre avant la soirée",
    "Il n'y a plus rien dans la maison qu'ils n'aient déjà vu",
    "Quelle est l'heure du prochain bateau, s'il vous plaît",
  ],
  Spanish: [
    "Hoy hace buen tiempo y vamos a ir al parque",
    "Dónde puedo encontrar el mejor pan de esta ciudad",
    "Ella quiere leer otro libro antes de la noche",
    "No hay nada en la casa que no hayan visto ya",
    "Por favor, dígame a qué hora está la salida del barco",
  ],
};
